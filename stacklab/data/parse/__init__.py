"""From raw columns to typed values: numbers, dates, categories and text."""
