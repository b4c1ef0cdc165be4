"""The tree grower and its criteria. Nothing is imported here, so that numba loads on first use."""
