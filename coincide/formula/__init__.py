"""From a formula's text to its terms, and from terms to columns."""
