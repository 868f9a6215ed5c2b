"""From users' files to target tokens."""
