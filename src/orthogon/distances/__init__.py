"""Distances between samples, and a test that they differ. Import them from `orthogon`."""
