"""Fits, intervals and bounds."""
