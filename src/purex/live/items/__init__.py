"""Experiments in which every arm is scored on the same items.

- `shared` is what the items are, and `shuffle` is the order in which they are scored.
- `in_hand` checks a partly filled table that an experiment starts from.
- `engine` chooses cells and tests their scores, and `state` joins it to the tickets and the costs.
"""
