import numpy as np
import pytest
from PIL import Image

from FreehandSpeckleTrackingLib import Sweep, read_sweep
from FreehandSpeckleTrackingLib.simulation import freehand_path
from ImagePoseLib import InputError
from Testing.FreehandSpeckleTracking.scans import PROBE, scan


def zoomed(frames, across, down):
    """Enlarged about the middle of the top edge, and cut to the same size."""
    rows, cols = frames.shape[1:]
    box = (cols - cols / across) / 2, 0, (cols + cols / across) / 2, rows / down
    return np.array([Image.fromarray(frame).resize((cols, rows), Image.BILINEAR, box) for frame in frames])


def assert_refused_at(frames, frame):
    with pytest.raises(InputError, match=f"depth or zoom changes at frame {frame}\\."):
        _ = Sweep(frames, 0.125).region


@pytest.mark.parametrize("frame", [1, 17, 39])
@pytest.mark.parametrize(("across", "down"), [(1.06, 1.06), (1.25, 1.25), (1.6, 1.6), (1, 1.1), (1, 1.5)])
def test_a_depth_change_that_moves_no_edge_is_refused(a_sweep, frame, across, down):
    plain, large = a_sweep.frames[:40], zoomed(a_sweep.frames[:40], across, down)
    assert_refused_at(np.r_[plain[:frame], large[frame:]], frame)
    assert_refused_at(np.r_[large[:frame], plain[frame:]], frame)


def test_a_scanner_that_goes_blank_while_it_changes_depth_is_noticed():
    path = freehand_path(20, 0.15, probe=PROBE)
    before, after = scan(path[:10]).frames, scan(path[10:], spacing=(0.15, 0.15)).frames
    assert_refused_at(np.r_[before, 0 * before[:3], after], 13)


def test_a_depth_change_in_real_frames_is_refused(real_data):
    frames = read_sweep(real_data / "ultrasound" / "leg-short.igs.mha").frames[:30]
    assert_refused_at(np.r_[frames[:12], zoomed(frames[12:], 1.2, 1.2)], 12)


@pytest.mark.parametrize("jump", [np.s_[40:70], np.s_[20:50]])
def test_a_skip_or_a_change_of_gain_is_no_depth_change(a_sweep, jump):
    assert Sweep(np.r_[a_sweep.frames[:20], a_sweep.frames[jump] // 2], 0.125).region.mask.all()
