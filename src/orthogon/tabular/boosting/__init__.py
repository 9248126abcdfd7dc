"""The model inside `TableRegressor` and `TableClassifier`. docs/table-models.md describes it."""
