from html.parser import HTMLParser

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ImagePoseLib import Verdict, Volume
from ImagePoseLib.report.drawing import blank
from ImagePoseLib.report.page import Figure, Report, Section, Table
from ImagePoseLib.report.plots import BLUE, Series, plot, ticks
from ImagePoseLib.report.slices import Plane


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.sources = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)


def test_users_text_stays_text_everywhere_and_the_page_is_self_contained():
    text = '"><script>alert(1)</script> &amp; गुर्दा'
    blocks = [text, Table([text], [[text]]), Figure(blank(8, 8), text)]
    html = Report(
        text, "unreliable", text, Verdict((text,), (text,)), [Section(text, blocks)], {text: text}
    ).html()
    page = Page(html)
    assert html.isascii()
    assert "script" not in page.tags
    assert page.texts.count(text) == 12
    assert [source[:11] for source in page.sources] == ["data:image/"]


@given(st.floats(-1e4, 1e4), st.floats(1e-4, 1e4))
def test_an_axis_has_two_to_six_ticks_within_its_range(low, span):
    found = ticks(low, low + span)
    assert 2 <= len(found) <= 6
    assert low - 1e-9 <= found[0] < found[-1] <= low + span + 1e-9


def test_a_line_is_drawn_where_its_values_are_and_broken_at_nan():
    picture = plot([Series(range(7), [0, 0, 0, np.nan, 1, 1, np.inf])], "", "", "")
    rows, cols = np.nonzero((np.abs(np.array(picture) - [*bytes.fromhex(BLUE[1:])]) < 70).all(axis=2))
    upper = rows < picture.height / 2
    assert cols[~upper].max() + 80 < cols[upper].min()
    assert np.ptp(rows[upper]) <= 2


def test_a_plane_reads_a_volume_in_millimetres():
    ramp = Volume(np.broadcast_to(np.arange(10.0), (10, 10, 10)), np.diag([2.0, 1, 1, 1]))
    values = Plane(np.array([16.0, 5, 5]), (-1, 0, 0), (0, 1, 0), 8, 4).sample(ramp)
    assert np.array_equal(values[1], [9, 8.5, 7.5, 6.5])
    assert np.isnan(Plane(np.array([30.0, 5, 5]), (1, 0, 0), (0, 1, 0), 8, 4).sample(ramp)).all()
