"""The metrics, and what each asks of a run."""
