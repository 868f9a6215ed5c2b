"""From measurements to tidy tables, and from those to figures and tables. None needs torch."""
