"""Files to and from batches of rows. What a cell means is left to `orthogon.tables`."""
