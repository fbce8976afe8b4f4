"""The built-in questions. They are registered, and consumed, as any plugin is."""
