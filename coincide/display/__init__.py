"""Plain data as text, HTML and plots."""
