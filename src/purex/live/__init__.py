"""Experiments on real rewards: ask and tell, in memory or in a store, and `run`."""
