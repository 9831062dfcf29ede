"""What long work needs: lazy imports, input limits, progress and threads."""
