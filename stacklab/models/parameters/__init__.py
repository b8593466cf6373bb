"""Reading a user's parameters: their aliases, labels, columns and objectives."""
