"""From a table's columns to a model's matrix. All of it is fitted inside the fold."""
