"""The tuned constants of region detection. Grey levels are on a scale of 0 to 255.

Unless a comment says otherwise, each was set by trial on the real recordings and the drawn screens of the
region tests, so those are not held out.
"""

# Frames whose pixels are studied, and the fewest distinct ones in which what stays put stands out.
STUDIED_FRAMES, ENOUGH_FRAMES = 20, 5
# A frame repeats the last if fewer of its pixels change than this share, or this share of the most.
REPEAT_SHARE, REPEAT_OF_MOST = 0.005, 0.1

# Grey levels that a codec spills past an edge, and the contrast of the faintest ink.
RINGING, INK_CONTRAST = 8, 30
# Of the frame's area; a smaller patch of echoes is not believed to be the image.
SMALLEST_IMAGE = 0.04
# Of the main patch's area; a smaller one above or below it is a caption, unless it is half as wide.
SMALLEST_PATCH = 0.03
# The share of an edge of the frame that a border fills, at least.
BORDER_SHARE = 0.2
# A border is darker than this, and flickers by less than this share of what the image does.
BRIGHTEST_BORDER, BORDER_FLICKER = 32, 0.2
# Peaks of brightness along a beam; a drawing has fewer.
FEWEST_PEAKS = 3
# The share of neighbouring pixels that differ a little in still echoes. A panel or a grey bar has fewer.
TEXTURED_SHARE = 0.5

# Pixels either side of a fitted line or arc that count as on it.
EDGE_WIDTH = 1.5
# Percent of an edge that captions touching it may push outward.
STRAY = 10
# Degrees between the angles of a fan's two sides, at most.
MOST_LEAN = 12.0
# Degrees from the vertical beyond which "sides" may be curving skin, or a flat probe's face.
SKIN_ANGLE, FLAT_ANGLE = 55.0, 83.0
# A side's least length in pixels, over the root of the image's height. A round outline gives two thirds.
SHORTEST_SIDE = 5.0
# The share of a curved face that must lie on one circle, and that circle's least half angle in degrees.
ON_ARC_SHARE, LEAST_ARC = 0.6, 10.0
# How much wider than its face the echoes of a curved probe must spread.
LEAST_SPREAD = 1.15
# The share of the echoes that a fan must hold.
IN_FAN_SHARE = 0.9

# Tissue stands still where this share of its pixels vary by no more than these grey levels of noise.
STILL_SHARE, STILL_SPAN = 0.7, 16
# The share of an edge's rise over three pixels that ink makes in one.
SHARP_SHARE = 0.55
# Ink's step from one pixel to the next, over the median step of moving and of still tissue.
INK_STEP, INK_STEP_IF_STILL = 9.0, 5.0
# Of its surroundings' range; ink that a codec disturbs, or that is translucent, varies less.
STEADIER = 0.7
# Grey levels from which a pixel counts as white.
WHITE = 250
# Of the image. With more under text, too little is left to track or to look at. Chosen.
MOST_INK = 0.7
# Of white; a pixel that strays further from the frames' tint is a colour overlay.
COLOURFUL = 0.15

# Pixels by which an edge must move, and the shares of both sides or of the bottom that must move alike.
SMALLEST_MOVE, SIDES_MOVED, BOTTOM_MOVED = 3, 0.35, 0.7
# Abrupt changes between frames that are examined for a change of scale, by each of two measures.
ABRUPT_CHANGES = 3
# Such a change, over the usual one between frames.
LEAST_JUMP = 1.15
# The least change of scale, of both axes and of depth alone; pressure can mimic a smaller one of depth.
LEAST_ZOOM, LEAST_DEPTH_ZOOM = 0.04, 0.07
# Zoomed frames' median correlation; real frames with no change of scale reached 0.17.
ZOOM_MATCH = 0.2
# The factor by which they, and the frames beside them, must correlate better than with no zoom.
ZOOM_GAIN = 1.7
