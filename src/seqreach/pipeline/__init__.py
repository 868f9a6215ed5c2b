"""What the workflow needs to know: its configuration, its jobs and their cost."""
