"""Vectors as trellis codes, and the search for neighbours among them."""
