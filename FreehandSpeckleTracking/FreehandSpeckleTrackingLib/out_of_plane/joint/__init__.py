"""The default method: all patches, lags and frames of a sweep, fitted as one problem."""
