"""From data and settings to a model. The one layer that picks a kind of shard."""
