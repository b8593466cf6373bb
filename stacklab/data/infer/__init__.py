"""Finding the target, the id, the task and the metric."""
