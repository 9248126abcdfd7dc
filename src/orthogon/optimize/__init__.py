"""Optimisers built on orthogonal samples and factors. Import them from `orthogon`."""
