"""Stage 6: whether the result is of the right anatomy, and whether its error bars can hold."""
