"""One file a search. Each subclass of Search in this folder can be named in config and commands."""
