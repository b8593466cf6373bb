"""The main screen: models, folds and results."""
