"""The tuned constants with which a volume is prepared and sampled.

Unless stated, they were chosen by trial on the volumes of `test_unusual_volumes` and on the real pairs of
`Testing.Benchmarks.registration_starts`; the trials were not recorded.
"""

# Grey values.
AIR = -700  # Hounsfield units below which a CT shows only air and lung; from the scale's definition
CT_PADDING = -1100  # Hounsfield units; a lowest value below this is no air
PADDING_GAP = 0.1  # of the usual range, between that value and the rest
EQUALISING = 0.35  # 1 flattens the histogram. Set on the weak pairs: 0.25 to 0.5 do about as well

# Blank margins.
KEPT_BACKGROUND = 0.05  # of the content's width, which is 8 mm around a head
CUT_SHARE = 0.2  # of neighbours that differ, in a face that cuts through tissue
SURVEY_WIDTH = 44  # voxels along each axis in which oblique cuts are sought
FEWEST_EDGE_VOXELS = 60
FACETS = 30  # the largest of the convex hull, which are tried as cuts
FEWEST_CUT_VOXELS = 40
FLATNESS = 0.62  # of the edge voxels within three of a facet, those within one
LARGEST_SHARE_BEYOND = 0.002  # of the data, beyond a cut

# The blank around an ultrasound fan. By judgement, and tried on one real volume.
LEAST_UNSCANNED = 0.02  # share of the voxels
RIM = 1  # voxels
LEAST_SOLID = 0.6  # share of the data that is left without the rim

# What is kept around a mask, for the smoothing to draw on.
MASK_MARGIN = 0.13  # of the mask's width, which is 8 mm around a 60 mm box
LEAST_MASK_MARGIN = 4  # voxels

# Smoothing.
STEP_PER_SIGMA = 1.5  # coarser voxels than this would alias
LEAST_THINNING = 1.15  # a smaller gain is not worth a new grid
NEGLIGIBLE_BLUR = 0.03  # voxels²; always left out, so that nothing jumps where smoothing sets in

# Sampling.
FLAT_SHARE = 0.25  # density where there is no edge, relative to the mean edge strength
STRONGEST_EDGE = 6  # times the mean, above which the density grows no more
MASK_PROBES = 8  # in each cell, as a mask may be thinner than a cell
LEAST_COVERAGE = 0.8  # share of a smoothed voxel that must be data
