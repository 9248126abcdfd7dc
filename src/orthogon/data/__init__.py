"""Tables, from frames, Dask and files. docs/tables.md says what their cells mean."""
