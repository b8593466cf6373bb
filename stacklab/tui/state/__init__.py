"""What the app knows and does, apart from how it is drawn. Nothing here imports Textual."""
