"""Shards hold whatever grows with the count of rows, and answer with small sums."""
