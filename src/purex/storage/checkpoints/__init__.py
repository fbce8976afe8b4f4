"""A store's checkpoint: what a replay of its first events gives, saved so that it need not be made.

It is only ever a shortcut. One that cannot be made, trusted or loaded is passed over.

- `table` keeps it in the store, and `pages` checks quickly that the events under it are unchanged.
- `origin` signs it, and ties it to this user and to the very code that made it.
- `graphs` turns objects into bytes and back. It knows no field of any of them. It refers to code
  through `names`, and has `memory` mend the addresses in structs and arrays.
"""


class UnusableError(Exception):
    """A checkpoint cannot be made of these objects, or cannot be used with this store."""
