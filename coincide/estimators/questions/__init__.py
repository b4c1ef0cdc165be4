"""What follows from one study by `auto`: which terms and rows matter, and what would help."""
