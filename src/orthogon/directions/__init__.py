"""Gaussian directions made from transforms. Import them from `orthogon`."""
