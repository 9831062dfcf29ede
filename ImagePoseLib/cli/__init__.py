"""What the two commands share. Nothing here imports numpy on loading, so `--help` answers at once."""
