"""Files of predictions: the sample, the submission, and those of --oof."""
