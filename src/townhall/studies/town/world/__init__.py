"""A town: places, a clock, and residents who decide for themselves where to go and what to say."""
