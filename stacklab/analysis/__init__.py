"""Questions about recipes and finished runs, which the command line and the app both ask."""
