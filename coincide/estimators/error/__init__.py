"""Estimators of the minimum error."""
