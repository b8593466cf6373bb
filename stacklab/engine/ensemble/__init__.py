"""The last step of a stack: combiners, thresholds, and how they are scored."""
