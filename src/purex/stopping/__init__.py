"""Stopping rules: how much evidence is enough."""
