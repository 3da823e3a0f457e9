"""The back ends of `Model`, and the layers that add retries, budgets and the journal to them."""
