"""What lets separately compiled parts call each other: kernels, structs and hooks."""
