"""Locality-sensitive hashes of angles. Import them from `orthogon`."""
