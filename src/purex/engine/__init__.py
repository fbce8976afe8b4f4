"""The loop that joins a sampling rule to a stopping rule, and the ways to drive it."""
