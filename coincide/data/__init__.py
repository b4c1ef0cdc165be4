"""Frames and files become typed columns here, and results become frames."""
