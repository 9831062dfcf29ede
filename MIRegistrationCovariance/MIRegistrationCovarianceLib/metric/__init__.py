"""Stage 2: the similarity of two volumes, and its derivatives."""
