"""One run, from its files to its submission. `runner.execute_run` shows it in order."""
