"""The drift test. Import it from `orthogon`."""
