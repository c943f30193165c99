"""Losses and links, shared by the boosted and the streaming learner."""
