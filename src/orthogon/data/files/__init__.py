"""Readers that find the cells of a file, and the writer of results."""
