"""One run, from its files to its submission. `story.py` tells it in order."""
