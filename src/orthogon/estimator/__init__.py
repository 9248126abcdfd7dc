"""scikit-learn's conventions and Dask input, which every estimator shares."""
