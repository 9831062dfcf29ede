"""The tuned constants of the motion checks.

Unless a comment says otherwise, each was set between the values of good and of faulty sweeps in the tuning
set of `Testing.Benchmarks.motion_faults`: simulated probes 0 to 18 and the real recordings.
A lifetime is the travel over which texture loses half of its correlation. It is given in octaves.
"""

# Blocks' depths, as shares of the image's. They are closer near the skin, where the still layer is thin.
BLOCK_DEPTHS = (0.05, 0.11, 0.18, 0.26, 0.36, 0.47, 0.58, 0.7, 0.82, 0.94)
BLOCKS_ACROSS = 9
# Frames for each reference frame, and the least and most of those. This holds the cost to a third of an FFT.
FRAMES_A_REFERENCE, REFERENCES = 24, (8, 64)

# The usual best correlation of a block with unrelated texture, and the least that counts as a match.
CHANCE, MATCH = 0.42, 0.6
# Of the upper blocks' contrast; a fainter block holds no echoes.
LEAST_CONTRAST = 0.2
# Blocks with echoes that a row or column needs, and that a fit of the shifts needs.
FEWEST_IN_LINE, FEWEST_IN_FIT = 4, 20

# Octaves by which still tissue outlives the rest, and the share of its correlation that it keeps that long.
# Clutter in the gel under a real probe kept up to 0.8.
STILL, KEPT = 2.5, 0.8
# For a faint and a clear sign of sliding: octaves between the layers, and that over the scatter within them.
# A hand that tilts while it nearly stops gave up to 0.9 octaves.
SLIDING, SLIDING_CLARITY = (0.55, 1.0), (3.0, 4.5)
# The same for a deep layer that outlives the skin, which no real anatomy showed. One such sign is enough.
KEEPING_UP, KEEPING_UP_CLARITY = 1.7, 10.0
# Of the image's depth. Rows above this may differ from the rest by clutter, or by skin that the probe drags.
CLUTTER_DEPTH = 0.15
# Rows and columns with a lifetime that a pattern needs.
FEWEST_ROWS, FEWEST_COLUMNS = 7, 7
# Octaves between the columns that live longest and shortest, beyond which the probe may be spinning.
TURNING = 1.1
# The correlation with the distance from an axis that their rates must then show: at three references, or one.
TURNING_FIT, LONE_TURNING_FIT = 0.93, 0.97
# Degrees of spin that the steps may leave unexplained. Chosen, as what moves a 40 mm image's edge by 3 mm.
MOST_SPIN = 8.0

# The loss of log correlation at which deformation is measured, and the least at which it can be.
USUAL_LOSS, LEAST_LOSS = 0.25, 0.08
# The share of that loss beyond which deformation is its cause. Good sweeps have 0.1 to 0.4.
DEFORMING = 0.65
# The share of such deformation that one even strain must explain for pressure to be named as its cause.
SQUEEZED = 0.85
# Standard errors that a strain must exceed, so that noise widens no error bar.
STRAIN_NOISE = 3.0
# The most strain that a hand is taken to cause. Chosen.
MOST_STRAIN = 0.1

# The share of the travel, and of the references, that may be false in a reliable result. Real runs had 0.25.
MOST_FALSE_TRAVEL = 0.3
# The share of the steps in which layers may seem to slide. A real run had 0.38.
MOST_SLIDING = 0.42
# The standard deviation of false travel, over its length. Chosen so that 95% bars reach past zero.
FALSE_TRAVEL_ERROR = 0.6
