"""Importing the user's models, features and metrics, and noticing when they change."""
