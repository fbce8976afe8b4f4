"""What lets separately compiled parts call each other: kernels, structs and hooks.

The rest of purex imports only `kernels`, `structs` and `hooks`. Behind them:

- `snapshots` freezes and digests what a kernel reads, with `bytecode`, `constants` and
  `extensions`, and `cache` keeps the compiled code under that digest.
- `lowering` and `addresses` generate the machine code for structs and for hooks.
- `interpreted` and `arithmetic` run kernels as plain Python.
"""
