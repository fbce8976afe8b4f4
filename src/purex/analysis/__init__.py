"""The verdict on data that is already collected.

`inputs` reads the table and completes the question. `design` finds what the table's other columns
call for, and `analyst` gives each test its result. `analyze` is all of that, from Python.
"""
