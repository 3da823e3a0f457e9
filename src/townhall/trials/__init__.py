"""Putting things before people to compare, for experiments and for a meeting's proposals."""
