"""Looking for what would make a score optimistic: leaks, copies of rows, and drift."""
