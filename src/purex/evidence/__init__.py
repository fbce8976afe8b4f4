"""What the rewards so far say: the estimate, the leading answer, and the stopping test."""
