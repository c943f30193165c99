"""The one boosting loop and the one grower. They see sums, never rows."""
