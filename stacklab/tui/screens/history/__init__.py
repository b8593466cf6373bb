"""The lab's runs as a table of experiments."""
