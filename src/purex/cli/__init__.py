"""The purex command."""
