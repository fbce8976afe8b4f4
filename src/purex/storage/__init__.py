"""The experiment store: its events, its file, and how it names the objects of an experiment.

`store` is the way in. It keeps `events` and `descriptions` in a file that it reaches through
`connection`, and `ticket_log` holds the `tickets` that the events add up to. `checkpoints`
spares a long store its replay. `database` and `file_format` are about SQLite's files in general,
and serve the checkpoints of simulations too.
"""
