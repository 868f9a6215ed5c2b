"""What all stages share: settings, jobs, tidy tables and a run's description."""
