"""A trained stack that predicts new rows by itself, from a run or from a predictor file."""
