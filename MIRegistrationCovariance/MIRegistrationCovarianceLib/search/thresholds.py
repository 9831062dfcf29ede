"""The tuned constants of the search.

Lengths are in coarse blurs (`Pyramid.coarse_blur`) unless stated. "Any-start pairs" are the brain, pork,
prostate, skull phantom and thigh of `Testing.Benchmarks.registration_starts`: those values were chosen by
trial with these pairs in view, and the trials were not recorded. "Weak pairs" are those
of `Testing.Benchmarks.registration_weak_pairs`.
"""

from typing import NamedTuple

# Ranking the optima. Any-start pairs.
RIVAL_SHARE = 0.8  # of the winner's ranking score
LEAST_RIVAL_SHARE = 0.55  # the same, if the winner matches little detail
NEAR_START = 3.0  # an optimum this near the start is given the benefit of the doubt
AMPLE_OVERLAP = 0.5  # a far optimum that overlaps less loses more
OUTLINE_WEIGHT = 0.15  # of the agreement of all edges, beside that of the detail
LEAST_AGREEMENT = 0.01  # keeps the ranking score positive
STRONG_EDGE, FAINT_DETAIL = 0.03, 0.003  # of the mean squared gradient; weaker edges count less
CLOSE_AGREEMENT = 0.6  # above this the outlines match as a plain phantom's do

# Telling apart the ends of a nearly symmetric object, block by block. Any-start pairs.
BLOCK = 5  # voxels of the middle level along a block's edge
FEWEST_BLOCK_POINTS = 6
FEWEST_BLOCKS = 30
LIKE_OVERLAP = 0.8  # of the other optimum's overlap
TELLING_GAIN = 0.4  # nats a point, in each of three blocks
GAIN_PER_LOSS = 3.0

# When to stop. Any-start pairs.
SETTLING_DETAIL = 0.13  # above this, a clear winner spares the wider searches
UNMISTAKABLE_DETAIL = 0.6  # above this only look-alikes are sought; two people's heads match 0.32
SETTLING_OVERLAP = 0.35
LEAST_PROGRESS = {
    0: 0.15,
    3: 0.25,
    7: 0.4,
    14: 0.55,
}  # share of its goal that a climb needs after so many steps


class Pass(NamedTuple):
    """One pass of the search over all orientations."""

    flat_share: float  # how densely points fall where there is no edge; see `Sampler.draw`
    sharp: bool  # compare the images at the middle blur, not the coarse one
    random_starts: int  # off centre; with none, the images' centres start together
    refined: int  # at most so many of its best poses are refined
    descends: bool  # they are refined by way of the coarse level
    skipped_above: float | None  # it is skipped if a clear winner matches this much detail


# Any-start pairs. By edges alone any two strong structures may pair up, such as a tumour in PET with bone in
# CT, so other passes weigh whole regions. The sharp passes serve contrasts that share only fine structure.
EDGES, REGIONS = 0.1, 0.6
QUICK_PASS = Pass(EDGES, False, 0, 4, False, None)
WIDE_PASSES = (
    Pass(REGIONS, False, 0, 4, True, None),
    Pass(REGIONS, True, 0, 3, False, None),
    Pass(EDGES, False, 1_500, 8, True, None),
    Pass(REGIONS, True, 5_000, 10, False, SETTLING_DETAIL),
    Pass(REGIONS, False, 5_000, 10, True, SETTLING_DETAIL / 2),
    Pass(EDGES, False, 5_000, 10, True, SETTLING_DETAIL / 2),
)
REFINED_SHARE = 0.55  # of a pass's best score, below which a pose is not refined
LOOK_ALIKES, LOOK_ALIKE_SHARE = 3, 0.7  # the same two limits, for slides and quarter turns of the winner
HINTS = 3  # optima of the unmasked volumes that are tried with the mask


class Round(NamedTuple):
    """Poses climb together on so many points."""

    points: int
    stride: float
    steps: int
    kept: float = 1.0  # share of the poses that go on


# Within a pass. Any-start pairs.
ROUNDS = (Round(300, 2.0, 6, 0.25), Round(600, 1.2, 7, 0.2), Round(1_500, 0.6, 7))
LOOK_ALIKE_ROUND = Round(600, 1.2, 9)
MIRROR_ROUNDS = (Round(600, 1.0, 6), Round(1_500, 1 / 3, 3))
POINTS = 2_000
EVEN_TURNS = 360
DISTINCT = 1.5  # poses that are nearer count as one
SLIDES = (2.5, 4.0, 6.0)  # either way along each axis, to find look-alikes
OFF_CENTRE = 0.6  # chance that a random start is off centre along one axis

# The rough mutual information of those rounds. Any-start pairs.
BINS = 10
KERNEL_WIDTH = 0.7  # bins
EMPTY_COUNT = 0.02  # added to each cell of the histogram
CHANCE_INFORMATION = 8.0  # nats in all, taken off so that a few points cannot score by chance
OVERLAP_POWER = 0.7
LEAST_COVERAGE = 0.7  # of a voxel that counts as data
DAMPING = 0.02  # of the curvature's trace
STRIDE_FACTORS = (0.4, 0.9, 1.3)  # after turning back, turning aside and going straight on
LONGEST_STRIDE = 1.5  # of the first

# The scan over all shifts. Weak pairs, against PET / CT pairs of two different patients.
LATTICE_POINTS = 38  # across the sampled image's width
FINEST_LATTICE = 0.7  # voxels of the coarser image; not varied
LARGEST_SHIFT = 10  # lattice steps, either way along each axis; reaches 25 mm in the prostate
FAINT_EDGE = 0.5  # of the median squared gradient; 0.1 to 5 do about as well
WHITENING = 5.0  # of the mean cross-power, above which a frequency is damped; 2 to 30 do about as well
PEAK_WIDTH = 5  # lattice steps over which a peak is the highest; not varied
RIVAL_PEAK = 0.75  # of the highest peak; its square is about LEAST_RIVAL_SHARE
VARIANCE_FLOOR = 0.02  # of the largest, so that a sliver of overlap cannot score; not varied
NULL_OVERLAP = 0.25  # of the largest; shifts that overlap more make up the null distribution; not varied

# Choosing the measure, and whether to leave the start. Weak pairs.
AMPLE_DETAIL = 0.22  # PET / CT and T2 / ADC match 0.06-0.19 of their detail, and the brain's T1 / EPI 0.25
# Agreement times the root of the region's size in cubes of one coarse blur. Simulated ultrasound reached 10
# and 13 at wrong places in two CTs.
CONVINCING_STRENGTH = 20.0
SAME_OPTIMUM = 0.15  # local scales between the two measures' optima; PET / CT's are about one apart
NOISY_AGREEMENT = 0.25  # of all edges; ultrasound / MR has less. By judgement
# Standard deviations that an optimum needs even at the start. Of 36 simulated angiograms whose vessels the
# other scan does not show, 6 leave the start with no such margin and 1 with this one.
CHANCE_SIGNIFICANCE = 3.0
CONFIRMING_SIGNIFICANCE = 6.0  # the highest of all shifts reaches about 4 by chance
STRUCTURAL_RIVALS = 3  # the most peaks of the scan, and optima of the mutual information, that are compared
SLIDE = 1.5  # local scales; the thigh's two optima are 1.3 apart
LEAST_START_OVERLAP = 0.2  # a start that overlaps less is not worth keeping; not varied
WITHIN_REACH = 4.0  # how far a shift may take a start when the search is off
