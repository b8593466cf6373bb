"""A run without the app: progress on stderr, the result on stdout."""
