"""Every parameter, once: its default, its rule and its help. Estimators and flags are made from these."""
