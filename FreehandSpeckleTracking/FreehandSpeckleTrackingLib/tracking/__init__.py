"""Stage 5: from steps to poses, with their errors and a verdict."""
