"""The commands, in Python and in a terminal."""
