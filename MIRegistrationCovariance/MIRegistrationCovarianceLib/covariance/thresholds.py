"""The tuned numbers of the error estimates. A voxel is one of the common grid on which blocks are matched.

"Verdicts" means that a number was chosen on the tuning subjects of `Benchmarks/registration_verdicts`.
"Regions" means on 33 simulated pairs with moved regions or distortion, of the kinds in
`Benchmarks/registration_coverage`, with other seeds. The others were set by judgement, unless they say more.
"""

# The common grid.
# Its most voxels, and the deviation in voxels of the blur that is subtracted. The first sets the time;
# regions: 500,000 covered 3 points more. Verdicts: blurs of 0.7 to 1.5 did about as well.
USUAL_GRID = (200_000, 1.0)
SPECKLED_GRID = (12_000, 1.5)  # chosen on one simulated sweep and one simulated fan
MOST_ELONGATION = 1.6  # longest over shortest side of a voxel, so that blocks are sought as far every way
LEAST_COVERAGE = 0.9  # share of a smoothed voxel that must be real data
DARK = 0.08  # of the intensity range; where both images are darker, they show air

# Blocks.
LEAST_FILLED = 0.2  # share of a block that both images must cover; a mask of one slice gives a quarter
LEAST_ENERGY = 0.001  # of the mean block's detail; regions: more loses faint tissue
LEAST_DARK_ENERGY = 0.05  # the same in air, whose noise only costs time
LEAST_NEW_ENERGY = 4e-4  # of a channel's energy, that the earlier channel must leave for it to count
MOST_EXPLAINED = 0.98  # R² at which the score levels off
CHANCE_SCORE = 0.12  # about the best score of a block of noise; blocks count fully from twice this
NEIGHBOUR_BLOCKS = 0.85  # deviation of the weights on a block's neighbours
SUREST_SHARE, MOST_SUREST = 0.25, 300  # of the blocks, whose agreement is counted; verdicts
ADVICE_WEIGHT = 2.0  # of the neighbours' mean score against a block's own, in choosing its shift
MOST_ADVICE = 0.4  # score by which a block overrules its neighbours
SHIFT_COST = 0.005  # score for each voxel² of shift, which breaks ties along an edge
STEP_GAIN = 0.8  # central differences understate fine gradients, so a full step would overshoot
STEP_DAMPING = 1e-3  # of a block's energy, added to its curvature
RESIDUAL_CORRELATION = 6.0  # voxels that share one independent residual
GAIN_ALLOWANCE = 2.0  # times its measured gain that a far peak may claim; regions
CORRELATION_ERROR = 0.12  # voxels by which a difference of contrast may bias correlation; regions

# The likelihood's check of each block. Gains are in nats.
LEAST_GAIN = 2.0  # at which a proposed shift is taken as the start
REJECTING_LOSS = 3.0  # at which correlation's shift is left out; regions
NEIGHBOURS_GAIN = 0.3  # weight of the neighbours' gains,
NEIGHBOURS_GAINS = (-1.0, 4.0)  # each limited to this range; regions
CLOSE_BLOCKS = 200  # measured again with more points; regions: none covered 10 points less, 500 only 2 more
CLOSE_POINTS = (48, 160)  # fewest and most in each
SUSPECT_ERROR = 0.25  # voxels; limits a block's weight in choosing them, or strong edges would fill the list
SUSPECT_SUPPORT = 0.4  # weight of its neighbours; regions
SUSPECT_SHIFT = 1.4  # voxels: prior deviation of its shift; regions

# The field of shifts.
BLOCK_ERROR = 0.03  # voxels: no block is surer than this
MEDIAN_SQUARE = 2.0  # median χ² of a block against its neighbours; under 2.37, as edges fix fewer than 3 axes
LEAST_INFLATION = 0.4  # of the blocks' nominal variances
OUTLIER_SQUARE = 6.0  # χ² beyond which a block counts less in the smooth parts
MEASURED_VOXELS = 0.3  # a node is measured if the blocks at it fix some direction to within this
BROAD_BLOCKS, FINE_BLOCKS = 2.5, 1.0  # deviations of the two smooth parts' windows
TYPICAL_SHIFT = 0.15  # voxels; weighs the nodes in estimating a smooth part's size
MOST_EXCESS = 3.0  # times its expected size, at most, that one node adds to that estimate
LEAST_SHIFT = 0.01  # voxels: the least prior deviation of a smooth part
PART_CHANCE = 0.01  # prior probability that a node lies in a part that moved on its own; regions
PART_STEP = 0.55  # voxels between the near trial shifts of such a part
PART_FAR_PRIOR = 0.3  # of a far trial shift, relative to a near one
PART_ERROR = 0.12  # voxels by which a block may depart from its part's shift; regions
PART_SHARES = (0.95, 0.12)  # probability that a node's own block, and a neighbour, moved with it; regions
PART_SUPPORT = 2.0  # weight of the neighbours' evidence; regions
PART_MOST_EVIDENCE = 20.0  # nats by which one block prefers its best trial shift to none; regions
PART_MOST_SUPPORT = (5.0, 3.3)  # of those, for its own node and for others: one block alone proves nothing
PART_SPREAD = 0.27  # deviation of the shift within a part, as a share of that shift; regions
EXTENDED_PERCENTILE = 60  # of the shifts around a node, by which the overlap's worst part is chosen
ROUGHNESS = 0.25  # share of the variance between neighbouring nodes that is added at each; regions
# The deviation of a shift that may hide in featureless tissue, the information (per voxel²) at which half of
# its variance is left, and the window in blocks. On the coverage benchmark, 14 held too few
# targets under splines, and 22 too many in assessments.
HIDDEN_VOXELS, HIDING_INFORMATION, HIDING_BLOCKS = 0.45, 18.0, 0.5
ENERGY_CLASSES = 6  # groups of blocks with alike detail, whose lower quartile is the usual score
MISMATCH = (0.25, 0.5)  # shares of the usual score at which a place fully fails, and begins to fail, to match
UNMATCHED_VOXELS = 1.5  # deviation along each axis of a shift that could not be found: half the search
UNSEEN_STRAIN = 0.02  # deviation for each mm from the evidence; the simulated distortions strain by 1-4%

# The transform's covariance. How these were set is not recorded, unless they say.
MISFIT_BLOCKS = 110  # into which the overlap is cut
MISFIT_SCORES = 180  # the most telling components of their scores that are used, which sets the time
SCATTER_FLOOR = 0.02  # of the mean scatter, added to each block's
# The distortion's ranges, in RMS radii of the overlap. The last raised the coverage of very smooth ones from
# 91% to 98% on 40 pairs.
MISFIT_RANGES = (0.15, 0.27, 0.47, 0.75, 1.05, 1.4)
GRID_ERRORS = (0.003, 0.012)  # voxels that interpolation may shift everywhere at once: grids free, locked
LEAST_CURVATURE = 0.02  # of a motion, relative to the best-held one, below which it may be unconstrained
NAMED_SHARE = 0.4  # of such a motion that a parameter must carry to be named
LEAST_SCALE_LEVER = 0.75  # of the widest side's mean squared displacement, by which any scale is judged
