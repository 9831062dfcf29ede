"""The limits of matching a tracker to the pictures.

Those marked "real" were set on stretches of the leg, knee and kidney recordings, with true, delayed, flipped
and unrelated poses: `python -m Testing.Benchmarks.tracker_checks`. The others are reasoned.
"""

LONGEST_LAG_SECONDS = 1.0  # twice the largest seen, that of a screen grabber
LONGEST_LAG_FRAMES = 20  # the same, at 20 frames a second
LONGEST_GAP_SECONDS = 0.2  # a hand's motion is still smooth over this long without a reading
LONGEST_GAP_FRAMES = 4.5  # the same, at 20 frames a second
SMOOTHING_FRAMES = 1.0  # Gaussian width; real: screen grabs repeat every third frame or so
JITTER_FRAMES = 2  # at this distance, smoothed differences of white noise are uncorrelated
LEAST_CORRELATION = 0.3  # of two frames; unrelated thumbnails peak near 0.2, at any shift
LEAST_SIGNAL = 0.002  # mm a frame; variation below this is rounding
LAG_EVIDENCE = 20.0  # χ², of three signals at the best of 160 lags; real
CORRECTION_EVIDENCE = 8.0  # χ² by which that lag must beat none; real
LAG_INTERVAL_EVIDENCE = 4.0  # χ² below the best that bounds a lag's 95% interval
WIDEST_LAG_INTERVAL = 6.0  # frames; real
SMALLEST_LAG = 1.0  # frames; a scanner's persistence alone delays the pictures by about this
FLIPPED_DEVIATIONS = 3.0  # of a correlation's Fisher transform, below zero; real
UNRELATED_DEVIATIONS = 2.0  # the same, below what is expected; real: true poses centre on -1.3 and reach 1.8
FLIPPED_CORRELATION = 0.4  # real: true lateral shifts correlate 0.7 to 0.9
