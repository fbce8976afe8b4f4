"""The closest point of each piece: by closed form, by compiled solver, or through cvxpy.

A *piece* is a convex set of models in which an answer is wrong. To *project* on it is to minimise
Σ w_k·d(μ_k, λ_k) over the λ in it. The *inputs* are the weights w and the means μ, which are the
*centre* of the projection. The *reply* is the closest point and that minimum, the piece's *value*.
A value that is too high could make a wrong answer pass, so every solver here errs low.

`catalogue.py` lists the pieces, `projector.py` chooses how to project on them, and `workspace/`
holds the inputs and the reply.
"""
