"""The tuned constants of preprocessing.

"Simulations" are the random probes of the accuracy benchmark, and "real scanners" its leg, knee and kidney.
Where no origin is given, how the value was set is not recorded.
"""

# Repeated and averaged frames
REPEAT = 0.08  # of the usual change between frames; lossy video does not repeat a frame exactly
CLEAR_ASYMMETRY = 4.5  # standard errors by which changes must be skewed to show a running average
SHARED_ECHOES = 0.12  # correlation of fine texture that stays put, above which frames are blended
LEAST_SLIDE = 1.5  # binned pixels a frame, at which moving texture can be told from texture that stays put

# The speckle's scale
SPECKLE_PATCHES = 90
PATCH_SIDES = (12, 27)  # binned pixels
WIDEST_GRAIN = 2.2  # pixels; wider speckle loses nothing by binning
SPECKLE_ENERGY_FLOOR = 0.15  # of the mean energy; it keeps faint noise faint

# The octave bands. Errors on real scanners change by about 3 points or less from 96 to 160 pixels a side,
# and for floors from 0.003 to 0.3.
BAND_SIDE = 120  # pixels
BAND_ENERGY_FLOOR = 0.01  # of the mean energy

# Shares of the tissue's brightness between which a pixel gains its full weight
DARK, BRIGHT = 0.25, 0.6
# That brightness is the first quantile of a picture, or half the second if most of the picture is shadow
TISSUE_QUANTILES = (0.7, 0.97)
BAND_TISSUE_QUANTILE = 0.8  # the same, for the bands

# Skewness of the detail. Log-compressed speckle has dark nulls, which smoothing and compounding remove.
# Simulated phantoms lie between -1.9 and -0.45, and five real scanners between -0.02 and 0.4.
PLAIN_SKEW, PROCESSED_SKEW = -0.5, -0.05
