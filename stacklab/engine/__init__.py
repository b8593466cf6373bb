"""Folds, fits, layers, combiners and metrics. The engine is handed its store and executor."""
