"""The catalogue: estimators, their preprocessing and their search spaces."""
