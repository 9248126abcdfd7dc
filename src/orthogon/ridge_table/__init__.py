"""The kernel ridge model that `orthogon fit` saves, and the map that `features` saves."""
