"""The scikit-learn estimators. No other package imports scikit-learn, which takes over a second."""
