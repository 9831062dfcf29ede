"""The tuned constants of compounding. All were chosen by reasoning and checked on the tests' phantoms."""

# Of the image's depth. Beams are at least twice as thick, so slices this far apart lose nothing.
SLICE_SPACING = 0.01
# In slice spacings: a faster sweep still gets voxels no longer than this.
LONGEST_VOXEL = 4.0
# Voxels. A default volume with more gets coarser pixels; this many 8-bit voxels fit a small graphics card.
USUAL_VOXELS = 128_000_000
# mm. A default voxel is never coarser, so that absurd poses are refused and not drawn.
COARSEST_VOXEL = 2.0

# Voxels along a frame's x, y and normal within which consecutive frames are merged into one image.
SAME_PLACE = (0.5, 0.5, 0.7)
# Pixels by which a merged frame may be shifted in its plane; this bounds the size of the merged image.
FURTHEST_SHIFT = 16
# mm, or this many usual steps if that is more. Nothing was scanned in a wider gap.
WIDEST_GAP, WIDEST_GAP_STEPS = 5.0, 3
# Degrees between consecutive frames beyond which the space between them is left empty.
SHARPEST_TURN = 30.0
# Slices that a tilted frame may rise across one tile. Its pixels are misplaced by half of this at most.
TILE_RISE = 0.3
# Pixels by which a tile's corner may be misplaced if the tile is copied without turning it.
TILE_SKEW = 0.3

# mm under ink that are filled from nearby echoes. An empty tunnel behind a ruler mark looks like a vessel.
PATCHED_DEPTH = 1.0
# The share of a voxel that must hold echoes for it to count as scanned.
ENOUGH_ECHO = 0.45
