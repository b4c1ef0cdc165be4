"""Moved to `coincide.data.cells.spellings`."""

from coincide.data.cells.spellings import MISSING_LABELS

__all__ = ["MISSING_LABELS"]
