"""`TableRegressor` and `TableClassifier`. docs/table-models.md describes the model."""
