"""Folds, fits, layers and combiners. The engine is handed its store and executor."""
