"""The verdict's limits. None is in millimetres, so a mouse is judged as a person is.

Those that cite true pairs and impostors were set on the tuning subjects of the verdict benchmark.
The others were set by judgement.
"""

# The share of the surest blocks that their neighbours confirm, and the paired t by which the result must then
# lead its mirror image: the first of each together, or the second, or anything between. True rigid pairs had
# 0.60 with a t of 14, and 0.94 with 9. The nearest impostors had 0.44 with 16, and 0.63 with 3.5.
AGREEMENT, LEAD_T = (0.5, 0.8), (12.0, 5.0)
PARTIAL_AGREEMENT = 0.7  # needed without ample overlap
# Between CT and another modality, deformed anatomy agrees less, but scores well at its neighbours' shifts.
# A joint of pork had 0.39 and 1.07. Impostors with ample overlap scored 0.36 at most.
DEFORMED_AGREEMENT, DEFORMED_SCORE = 0.33, 0.7
# Of the mean scores. The result's pose is fitted more finely than the others, which alone gives up to 1.03.
LEAD_RATIO = 1.08
SLIGHT_T = 4.0  # as between PET and CT; impostors reach it too, so it only keeps the error bars finite
FEWEST_BLOCKS = 20  # fewer show nothing
AMPLE_OVERLAP = 0.5  # of the smaller volume; with less, any two patches of skin may match
# Three quarters of this share of the blocks, the strongest, score so much (R² of 0.79) in an exact match.
# Plain phantoms had 1.6 or more, and impostors with ample overlap 0.2 at most.
STRONG_SHARE, EXACT_SCORE = 0.1, 1.5
# With this agreement and so much of the detail matched, the quick search for a mirror image is enough.
PLAIN_AGREEMENT, PLAIN_MATCH = 0.85, 0.5
FAR_BEHIND = 0.75  # share of the mutual information, under which such a mirror image needs no closer look
RESISTING_SHARE = 0.87  # of the match that a probe may leave; a real cylinder kept 0.92, and a thigh 0.82
# An image is read as echoes if the other's edges explain it so many times better than its grey values do.
# Simulated ultrasound gave 1.26 and 1.7; the one real volume, whose tissues differ in brightness, gave 1.04.
ECHO_GAIN = 1.15
ECHO_OVERLAP = 0.8  # of it that the other must cover; a stripped brain at a wrong pose had 0.5
MOST_RIVALS = 3  # other optima that are compared in detail
LEAST_OVERLAP = 0.2  # of the smaller volume's structure

# In voxels of the common grid, which is about 2.5 mm for a head.
PROBED_VOXELS = 5.0  # RMS, by which a barely resisted motion is tried
LARGEST_DRIFT = 2.0  # RMS, at 95%, of any one motion
LARGEST_MISFIT = 2.0  # RMS local shift; beyond it, many shifts lie outside the blocks' search
GROSS_VOXELS = 2.0  # RMS correction beyond which an assessed alignment is wrong

# In voxels of the coarser volume.
IMPRECISE_VOXELS = 2.0  # a reliable result with a larger 95% error is amber, as it is plain to see
NEGLIGIBLE_VOXELS = 0.002  # a smaller shift is not put into words
# The deviation of a landmark pair placed by eye is the larger of so many voxels and this share of the
# overlap's diagonal, which gives about 1 mm in a head.
PICKING_VOXELS, PICKING_SHARE = 0.5, 1 / 300

# These only add notes.
NOTED_TURN = 45.0  # degrees from the start
NOTED_LOST_TURN = 1.0  # degrees that a model of 3 or 4 parameters leaves out
NOTED_SIZE = 3.0  # mm; volumes smaller than this may have been written in metres
