"""Quantiles of the normal distribution that every error bar uses."""

Z_95 = 1.959963984540054  # standard deviations either side of the mean that hold 95% of a Gaussian
MAD_TO_DEVIATION = 1.4826  # a Gaussian's standard deviation over its median absolute deviation
RADIUS_95 = 2.7954834829151074  # Mahalanobis radius that holds 95% of a 3D Gaussian
