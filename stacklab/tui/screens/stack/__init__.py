"""The model picker: layers, parameters and the recipe."""
