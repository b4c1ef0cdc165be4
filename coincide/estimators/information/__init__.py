"""Estimators of mutual information and of divergence. All work in nats."""
