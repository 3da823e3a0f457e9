"""Tools for chemistry, and the screen that stands in front of them."""
