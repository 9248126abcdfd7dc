"""Layers and losses that apply a drawn map, and have no parameters."""
