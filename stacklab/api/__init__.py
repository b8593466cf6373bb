"""`stacklab.train` and `stacklab.open_run`. See docs/python.md."""
