"""The members of a team as users write them, and the agents that are built from them."""
