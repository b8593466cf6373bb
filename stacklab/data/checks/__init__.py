"""Looking for what would flatter a score: leaks, copies of rows, and drift."""
