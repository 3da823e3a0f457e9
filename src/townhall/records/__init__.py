"""Typed records, for the kinds of study that write or extract them."""
