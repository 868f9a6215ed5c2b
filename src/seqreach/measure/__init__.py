"""Measurements on models. The only subpackage that imports torch."""
