"""Which arms may still be the best, and how much choosing the leader can lose.

docs/guarantee.md, "Contenders and the smallest epsilon", has the proofs.
"""
