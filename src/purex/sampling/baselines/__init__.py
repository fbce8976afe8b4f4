"""The sampling rules that FWS is compared with, one a file, and what they share.

A rule's file has a struct for its state, the kernels `_start` and `_choose`, and the class that
binds them. `_start` begins a run, and `_choose` returns the next action. The *hardest piece* is the
one of least value at given weights. "The paper" is Wang, Tzeng and Proutiere (2021).
"""
