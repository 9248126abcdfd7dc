"""Models and tests of whole tables. Import them from `orthogon`."""
