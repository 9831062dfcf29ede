"""The transform models and their parameters."""
