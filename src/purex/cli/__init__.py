"""The purex command.

Each subcommand is a module whose docstring is its help. Its `add_arguments(parser)` declares the
options, and its `execute(options)` does the work and returns an `Output`, which `main` prints.
"""
