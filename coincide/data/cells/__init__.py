"""From text to values: the ways in which numbers, dates and gaps are spelt, and which one fits.

Both a file's cells and a frame's columns of strings are read by these rules.
"""
