"""Betting on shared items. docs/guarantee.md has the proof, under "Shared items".

Every arm walks one shuffled order of the items, and a place in that order is a *position*. Each
wealth here is a function of the scores by position alone. So it does not matter which scores were
asked for, or in what order they came.
"""
