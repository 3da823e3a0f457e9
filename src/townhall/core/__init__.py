"""The contracts, plain data and small helpers that every other package builds on."""
