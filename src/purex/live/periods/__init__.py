"""Experiments that hand out shares of traffic, and take in each period's counts.

- `methods` are the public ones, which `Experiment` inherits.
- `counts` checks what the caller tells, against a `lineup` of arms.
- `entries` decides which period and split those counts belong to, and `book` is the record.
- `tester` gives the book to a monitor, and `signs` looks for mistakes in it.
"""
