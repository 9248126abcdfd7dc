"""The recurrent network with an orthogonal matrix."""
