"""Why a model predicts what it does, and how well it holds up on rows it never saw."""
