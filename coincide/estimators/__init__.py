"""Estimators: short formulas over the counts of a sample."""
