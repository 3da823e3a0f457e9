"""The events that any kind of study can have. Each kind defines its own beside its code."""
