"""From cells to typed values: numbers, dates, categories and text."""
