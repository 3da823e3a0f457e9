"""Tools that are each good at one thing, for an agent to route a request among."""
