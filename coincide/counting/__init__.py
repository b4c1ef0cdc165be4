"""The counting engine: for each row, how much of each class coincides with it."""
