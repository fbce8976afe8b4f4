"""The built-in questions. They are registered, and consumed, as any plugin is.

Each states its pieces twice: as cvxpy constraints, which define them, and as a kernel that projects
on them quickly. A kernel finds its piece in a row of `p.rows`, and the structure's numbers in
`p.constants` and `p.data`; its docstring says what those hold.

The names of the classes, their arguments and their attributes are hashed into stores and
checkpoints. For a user's subclass, so are the private attributes and the order of their assignment.
"""
