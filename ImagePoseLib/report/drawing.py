"""Text and layout on Pillow images."""

import textwrap
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

GRADE_COLOURS = {"reliable": "#1a7f37", "imprecise": "#9a6700", "unreliable": "#c1121f"}
TEXT_SIZE = 14  # pixels
_GAP = 6  # pixels between neighbouring pictures
# Pillow's built-in font has ASCII and little else.
_IN_ASCII = str.maketrans({"µ": "u", "±": "+/-", "°": " degrees", "×": "x", "–": "-", "’": "'", "²": "2"})

Picture = Image.Image


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def write(
    picture: Picture,
    place: tuple[float, float],
    text: str,
    colour: str = "black",
    anchor: str = "la",
    size: int = TEXT_SIZE,
) -> float:
    """Draw one line of text, with Pillow's two-letter `anchor` at `place`. Returns its width in pixels."""
    text, font = text.translate(_IN_ASCII), _font(size)
    ImageDraw.Draw(picture).text(place, text, colour, font, anchor)
    return font.getlength(text)


def blank(width: int, height: int) -> Picture:
    return Image.new("RGB", (width, height), "white")


def titled(picture: Picture, title: str) -> Picture:
    heading = blank(picture.width, TEXT_SIZE + _GAP)
    write(heading, (picture.width / 2, 0), title, anchor="ma")
    return column([heading, picture], gap=0)


def row(pictures: Sequence[Picture], gap: int = _GAP) -> Picture:
    """Side by side, aligned at the top."""
    joined = blank(sum(each.width + gap for each in pictures) - gap, max(each.height for each in pictures))
    left = 0
    for each in pictures:
        joined.paste(each, (left, 0))
        left += each.width + gap
    return joined


def column(pictures: Sequence[Picture], gap: int = _GAP) -> Picture:
    """One above the other, aligned at the left."""
    joined = blank(max(each.width for each in pictures), sum(each.height + gap for each in pictures) - gap)
    top = 0
    for each in pictures:
        joined.paste(each, (0, top))
        top += each.height + gap
    return joined


def text_panel(headline: str, paragraphs: Sequence[str], grade: str | None = None) -> Picture:
    """A narrow column of text under a headline, which has the colour of the verdict's `grade`."""
    width, margin, large = 400, 12, 20
    headings = textwrap.wrap(headline, 36)
    lines = [line for text in paragraphs for line in (*textwrap.wrap(text.translate(_IN_ASCII), 54), "")]
    tops = [margin + (large + 6) * len(headings) + margin]
    for line in lines:
        tops.append(tops[-1] + (TEXT_SIZE + 4 if line else _GAP))
    panel = blank(width, tops[-1] + margin)
    for index, line in enumerate(headings):
        colour = "black" if grade is None else GRADE_COLOURS[grade]
        write(panel, (margin, margin + (large + 6) * index), line, colour, size=large)
    for top, line in zip(tops, lines, strict=False):
        write(panel, (margin, top), line)
    return panel


def save_png(picture: Picture, path: Path) -> None:
    # Higher levels take several times as long, to save a tenth of the size.
    picture.save(path, "PNG", compress_level=1)
