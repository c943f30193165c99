"""Choosing the rate, the count of rounds and the trees' shape from held-out loss."""
