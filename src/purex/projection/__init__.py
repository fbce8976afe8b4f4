"""The closest point of each piece: by closed form, by compiled solver, or through cvxpy."""
