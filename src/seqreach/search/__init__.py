"""Searches for prompts, the engines that run them, and the check of their witnesses."""
