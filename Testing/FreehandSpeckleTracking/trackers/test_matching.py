import numpy as np
import pytest

from FreehandSpeckleTrackingLib.trackers.matching import Frames, Readings, match_readings
from ImagePoseLib import InputError
from ImagePoseLib.rigid import rigid_matrix


def at(places):
    """Poses whose z says which reading they are."""
    return rigid_matrix(np.outer(places, (0, 0, 1)), np.zeros((len(places), 3)))


def matched(readings, frames):
    return np.nan_to_num(match_readings(readings, frames)[0][:, 2, 3], nan=-1).round(6).tolist()


PICTURES = Frames(np.array([5, 6, 9, 10]), range(5, 11), skipped=(7, 8))


def test_pictures_with_gaps_find_their_own_numbers_in_a_longer_table_with_gaps():
    numbers = np.array([12, 10, 9, 8, 5, 4, 0])
    assert matched(Readings(at(numbers), numbers), PICTURES) == [5, -1, 9, 10]


@pytest.mark.parametrize("numbers", [None, np.arange(4)])
def test_one_reading_a_picture_is_matched_in_order(numbers):
    assert matched(Readings(at(range(4)), numbers), PICTURES) == [0, 1, 2, 3]
    later = Frames(PICTURES.numbers[2:], PICTURES.recording, skipped=PICTURES.skipped)
    assert matched(Readings(at(range(4)), numbers), later) == [2, 3]


def test_a_table_counted_from_one_is_not_matched_off_by_one():
    with pytest.raises(InputError, match=r"start at frame 1 and end at frame 20.*0 to 19"):
        matched(Readings(at(range(20)), np.arange(1, 21)), Frames(np.arange(20), range(20)))


def test_a_faster_tracker_is_interpolated_but_not_across_its_dropout():
    times = np.r_[np.arange(0, 1, 0.016), np.arange(1.5, 2, 0.016)]
    frames = Frames(np.arange(4), range(4), np.array([0.1, 0.55, 1.2, 1.7]))
    assert matched(Readings(at(times), times=times), frames) == [0.1, 0.55, -1, 1.7]


def test_equal_counts_on_clocks_of_different_rates_are_matched_by_time():
    times = np.arange(10) * 0.1
    frames = Frames(np.arange(10), range(10), times / 2)
    assert matched(Readings(at(times), times=times), frames) == (times / 2).round(6).tolist()


def test_frames_without_times_take_the_tables():
    numbers = np.array([5, 9, 10])
    assert match_readings(Readings(at(numbers), numbers, numbers / 20), PICTURES)[1] == pytest.approx(
        PICTURES.numbers / 20
    )


def test_another_clock_is_named():
    frames = Frames(np.arange(4), range(4), np.arange(4.0))
    with pytest.raises(InputError, match=r"another clock: 100.00 to 106.00 s, against 0.00 to 3.00 s"):
        matched(Readings(at(range(7)), times=100.0 + np.arange(7)), frames)
