"""Stochastic gradient descent for linear models, with one learning rate in each SIMD lane."""
