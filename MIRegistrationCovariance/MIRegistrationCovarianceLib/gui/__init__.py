"""The Logic, and the panel in sections. It needs the application."""
