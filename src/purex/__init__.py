"""purex."""
