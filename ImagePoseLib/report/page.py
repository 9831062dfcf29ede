"""A report as one self-contained HTML page. All text is escaped here, so users' text stays text."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from html import escape

from ImagePoseLib import __version__
from ImagePoseLib.report.drawing import GRADE_COLOURS, Picture, column, row, text_panel
from ImagePoseLib.verdict import Verdict

_STYLE = """
@page { margin: 15mm }
body { font: 10.5pt/1.4 system-ui, sans-serif; color: #111; max-width: 180mm; margin: 1em auto;
  padding: 0 1em; overflow-wrap: anywhere }
h1 { font-size: 17pt; margin: 0 }
h2 { font-size: 12pt; border-bottom: 1px solid #999; margin: 1.3em 0 .5em; break-after: avoid }
p, ul { margin: .4em 0 }
.verdict { border: 2px solid; border-left-width: 10px; padding: .4em .8em; margin: .8em 0 }
.verdict strong { font-size: 14pt }
table { border-collapse: collapse; width: 100%; margin: .5em 0; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: .15em .6em .15em 0; border-bottom: 1px solid #ddd }
th, td:not(:first-child) { overflow-wrap: normal }
tr.flagged { color: #c1121f; font-weight: bold }
figure { margin: .6em 0 }
img { max-width: 100% }
figcaption, .small { font-size: 9pt; color: #444 }
figure, tr, .verdict, .signatures { break-inside: avoid }
.signatures div { display: flex; gap: 2em; margin-top: 3em }
.signatures span { flex: 1; border-top: 1px solid #111; font-size: 9pt }
"""


@dataclass(frozen=True)
class Table:
    """`flagged` holds the indices of the rows to print in red. With no `columns` there is no heading."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    flagged: Sequence[int] = ()


@dataclass(frozen=True)
class Figure:
    image: Picture
    caption: str
    in_summary: bool = True


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs, tables and figures. An empty one is left out."""

    heading: str
    blocks: Sequence[str | Table | Figure]


@dataclass(frozen=True)
class Report:
    """`grade` is a key of `GRADE_COLOURS`. `identifiers` are printed only because the user asked."""

    title: str
    grade: str
    headline: str
    verdict: Verdict
    sections: Sequence[Section]
    identifiers: Mapping[str, str] | None = None

    def summary(self) -> Picture:
        """One picture: the figures, and beside them the verdict and the first section's paragraphs."""
        blocks = [block for section in self.sections for block in section.blocks]
        figures = [block for block in blocks if isinstance(block, Figure) and block.in_summary]
        paragraphs = [block for block in self.sections[0].blocks if isinstance(block, str)]
        texts = [*self.verdict.reasons, *self.verdict.notes, *paragraphs, *(each.caption for each in figures)]
        text = text_panel(self.headline, texts, self.grade)
        return row([column([each.image for each in figures], gap=12), text]) if figures else text

    def html(self) -> str:
        """The page, in ASCII."""
        colour = GRADE_COLOURS[self.grade]
        findings = "".join(_tag("li", text) for text in (*self.verdict.reasons, *self.verdict.notes))
        made = datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %z")
        parts = [
            '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"{_tag('title', self.title)}<style>{_STYLE}</style></head><body>{_tag('h1', self.title)}",
            f'<p class="small">ImagePose {__version__}, {made}. For research use; not a medical device.</p>',
            _block(Table((), list(self.identifiers.items()))) if self.identifiers else "",
            f'<div class="verdict" style="border-color: {colour}">',
            f'<strong style="color: {colour}">{escape(self.headline)}</strong><ul>{findings}</ul></div>',
            *(
                _tag("h2", section.heading) + "\n".join(map(_block, section.blocks))
                for section in self.sections
                if section.blocks
            ),
            '<div class="signatures"><h2>Signatures</h2>',
            *(
                f"<div><span>{role}</span><span>Signature</span><span>Date</span></div>"
                for role in ("Performed by", "Checked by")
            ),
            "</div></body></html>\n",
        ]
        # Character references make the page the same in every encoding.
        return "\n".join(parts).encode("ascii", "xmlcharrefreplace").decode()


def settings_table(settings: Mapping[str, object]) -> Table:
    """Options by the names that scripts use. Those that were not set are left out."""
    return Table((), [(name, _in_words(value)) for name, value in settings.items() if value is not None])


def _in_words(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(map(_in_words, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _block(block: str | Table | Figure) -> str:
    if isinstance(block, str):
        return _tag("p", block)
    if isinstance(block, Table):
        head = f"<thead><tr>{_cells('th', block.columns)}</tr></thead>" if block.columns else ""
        rows = (
            ('<tr class="flagged">' if index in block.flagged else "<tr>") + f"{_cells('td', row)}</tr>"
            for index, row in enumerate(block.rows)
        )
        return f"<table>{head}{''.join(rows)}</table>"
    # JPEG encodes some twenty times faster than PNG, and keeps the page small enough to mail.
    encoded = io.BytesIO()
    block.image.save(encoded, "JPEG", quality=92, subsampling=0)
    source = f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
    picture = f'<img src="{source}" alt="{escape(block.caption)}">'
    return f"<figure>{picture}{_tag('figcaption', block.caption)}</figure>"


def _cells(tag: str, texts: Iterable[str]) -> str:
    return "".join(_tag(tag, text) for text in texts)


def _tag(tag: str, text: str) -> str:
    return f"<{tag}>{escape(text)}</{tag}>"
