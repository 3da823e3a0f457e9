"""Questions and the ways of asking them, for every kind of study that asks any."""
