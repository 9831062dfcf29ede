"""Stage 5: the transform's uncertainty."""
