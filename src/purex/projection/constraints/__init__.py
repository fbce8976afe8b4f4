"""From cvxpy constraints to a projector: the constraint compiler, and the solvers it chooses."""
