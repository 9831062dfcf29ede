from itertools import permutations

import numpy as np
import pytest

from FreehandSpeckleTrackingLib.geometry.patient_orientation import SIDES, Placement
from ImagePoseLib import InputError


def test_a_transverse_abdominal_scan_looks_like_an_axial_slice_from_the_feet():
    placement = Placement("anterior", "right")
    assert np.array_equal(placement.frame_to_ras, np.diag([-1, -1, 1, 1]))
    assert (placement.travel(1), placement.travel(-1)) == ("superior", "inferior")


def test_no_placement_mirrors_the_anatomy():
    pairs = [pair for pair in permutations(SIDES, 2) if np.dot(SIDES[pair[0]], SIDES[pair[1]]) == 0]
    assert len(pairs) == 24
    for probe_on, image_left in pairs:
        matrix = np.array(Placement(probe_on, image_left).frame_to_ras)
        assert np.linalg.det(matrix) == pytest.approx(1)
        assert np.array_equal(-matrix[:3, 1], SIDES[probe_on])


@pytest.mark.parametrize("sides", [("left", "right"), ("left", "left"), ("front", "left")])
def test_impossible_placements_are_refused(sides):
    with pytest.raises(InputError, match="side"):
        Placement(*sides)
