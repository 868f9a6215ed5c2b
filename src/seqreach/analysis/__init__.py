"""From tidy tables to fits, bounds and verdicts."""
