"""Estimators of Rényi entropy. All work in nats."""
