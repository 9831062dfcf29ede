"""The Monte-Carlo study that checks the covariances."""
