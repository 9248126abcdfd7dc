"""Initialisation of very deep networks."""
