"""Trainable weights that stay orthogonal, and their optimiser."""
