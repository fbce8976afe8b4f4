"""What lets separately compiled parts call each other: kernels, structs and callbacks.

The rest of purex is written with `kernels`, `structs`, `callbacks` and `formulas`. Behind them:

- `pacing` decides whether a kernel is interpreted or compiled, and `progress` shows the compiling.
- `interpreted` runs kernels as plain Python, with `views`, `arithmetic` and `signals`.
- `snapshots` freezes and digests what a kernel reads, with `bytecode`, `constants` and
  `extensions`, and `cache` keeps the compiled code under that digest.
- `pipeline`, `symbols` and `scalars` give numba less to do, and `assistant` shares out the rest.
- `lowering` and `addresses` generate the machine code for structs and for callbacks.
"""
