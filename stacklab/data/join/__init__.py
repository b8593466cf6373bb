"""Side tables: looking up a row for each key, or summing up many. See docs/joins.md."""
