"""The experiment store: its events, its file, and how it names the objects of an experiment."""
