"""Reproductions of published claims. `orthogon study` runs them."""
