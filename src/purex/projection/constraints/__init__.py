"""From cvxpy constraints to a projector: the constraint compiler, and the solvers it chooses.

`compiler.py` has `canonical.py` write a piece in conic form (`forms.py`, `cones.py`), by
`reading.py` if it is linear and otherwise by cvxpy. If that form is a polyhedron, `elimination.py`
turns it into `rows.py`'s inequalities, and `simplest.py` picks a formula (`shapes.py`) or an
active-set solver (`polyhedron_solvers.py`, on `active_set.py`). Forms and inequalities are made
once in a process: `memory.py` keeps them under the keys of `digests.py`.

Any other set, and any polyhedron on which those fail, goes to Clarabel. `confirmation.py` drives it
through `cone.py`, in the coordinates of `whitening.py` and `frame.py`. But for small second-order
cones, `warm_newton.py` follows the closest point in compiled code, and Clarabel is the last resort.

No solver is trusted. A value is a dual bound, from `active_set.py` or `dual_bounds.py` for a
polyhedron, and from `certificate.py` or `warm_certificate.py` for a cone.
"""
