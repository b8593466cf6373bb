"""The app. It writes recipes and reads events; all heavy work is done in other processes."""
