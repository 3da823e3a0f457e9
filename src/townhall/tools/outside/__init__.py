"""Tools that reach the outside world. Each needs approval unless the user waives it."""
