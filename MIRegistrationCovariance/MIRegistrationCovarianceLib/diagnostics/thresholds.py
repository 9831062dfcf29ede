"""The verdict's limits. None is in millimetres, so a mouse is judged as a person is."""

# Voxels of the coarser volume. A reliable result whose 95% error is larger somewhere is amber. Set by
# judgement: an error of two voxels is plain to see in a fusion.
IMPRECISE_VOXELS = 2.0
# Voxels. A smaller shift is not put into words. Set by judgement, below any error bar.
NEGLIGIBLE_VOXELS = 0.002
# The deviation of a landmark pair placed by eye is the larger of so many voxels and this share of the
# overlap's diagonal. Set by judgement, to give about 1 mm in a head.
PICKING_VOXELS, PICKING_SHARE = 0.5, 1 / 300
# An error bar over this share of the smaller volume's diagonal reaches past the image from its centre.
UNDETERMINED_SHARE = 0.5
# Voxels, RMS over the overlap. An assessed alignment that needs a larger correction is wrong.
GROSS_VOXELS = 2.0
# Degrees that a model of 3 or 4 parameters may leave out of the start without a note. Set by judgement.
NOTED_LOST_TURN = 1.0
