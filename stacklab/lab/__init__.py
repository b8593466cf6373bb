"""The folder that keeps fits and runs. Its format is described in docs/lab.md."""
