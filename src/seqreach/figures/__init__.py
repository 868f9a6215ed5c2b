"""The figures, drawn from tidy tables."""
