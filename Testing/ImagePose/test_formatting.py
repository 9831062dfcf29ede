import pytest

from ImagePoseLib.formatting import length, with_deviation


@pytest.mark.parametrize(
    ("mm", "text"),
    [
        (0, "0 mm"),
        (0.0004, "0.4 µm"),
        (0.0381, "38 µm"),
        (0.096, "0.10 mm"),
        (-2.13, "-2.1 mm"),
        (9.97, "10 mm"),
        (135.2, "135 mm"),
        (float("inf"), "not determined"),
        (float("nan"), "not determined"),
    ],
)
def test_a_length_shows_two_digits_at_any_scale(mm, text):
    assert length(mm) == text


def test_a_value_is_rounded_as_its_deviation_is():
    assert with_deviation(-0.0001, 0.314, "mm") == "0.00 ± 0.31 mm"
    assert with_deviation(1.000213, 0.00021) == "1.00021 ± 0.00021"
    assert with_deviation(12.345, float("inf"), "mm") == "12.3 mm (error not determined)"
