"""All the answers for one table, as one HTML file."""
