"""Numbers as short text, and text that any console can print."""

import codecs
import sys
import unicodedata
from typing import Any

import numpy as np

from ..engine import Array

IN_ASCII = dict(zip("∂⊙·−×…′", ["d", "*", "*", "-", "x", "...", "'"]))
IN_ASCII |= {"ᵀ": "^T", "²": "^2", "³": "^3", "½": "1/2", "√": "sqrt", "Σ": "sum"}


def spell(character: str) -> str:
    name = unicodedata.name(character, "")
    if name.startswith("GREEK SMALL LETTER "):
        return name.split()[-1].lower()
    return IN_ASCII.get(character) or ascii(character)[1:-1]


def spell_unencodable(error: Any) -> tuple[str, int]:
    return "".join(map(spell, error.object[error.start : error.end])), error.end


codecs.register_error("tinygrad_edu.spell", spell_unencodable)


class Text(str):
    """A string that prints δ as delta and ⊙ as * on a console that lacks them."""

    def __str__(self) -> str:
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        return self.encode(encoding, "tinygrad_edu.spell").decode(encoding)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self)


def visible(text: str) -> str:
    """Text that stays on its line, with escapes for what has no shape of its own."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def width(text: str) -> int:
    """The number of columns that the text fills. A Korean syllable takes two."""
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def cut(lines: list[str], most: int) -> list[str]:
    """The lines without repeats, and without their middle if there are too many."""
    lines = list(dict.fromkeys(lines))
    if len(lines) <= most:
        return lines
    return [*lines[: most // 2], f"… {len(lines) - most:,} more …", *lines[-most // 2 :]]


@np.errstate(all="ignore")
def grid(array: Array, rows: int = 8, columns: int = 8) -> list[str]:
    """A small array in full, one line for each row, or the summary of a larger one."""
    table = np.atleast_2d(array).astype(float)
    if not table.size:
        return ["no elements"]
    if table.ndim > 2 or len(table) > rows or table.shape[1] > columns:
        figures = {"min": table.min(), "mean": table.mean(), "max": table.max()}
        return [f"{name:4} {figure:.4g}" for name, figure in figures.items()]
    finite = table[np.isfinite(table)]
    largest = np.abs(finite).max(initial=0)
    style = ".4f" if 0.005 <= largest < 1e4 else ".2e"
    if largest < 1e9 and (finite == finite.round()).all():
        style = ".0f"
    cells = [[format(each + 0.0, style) for each in row] for row in table]  # -0.0 + 0.0 is 0.0
    widths = [max(map(len, column)) for column in zip(*cells)]
    return ["  ".join(map(str.rjust, row, widths)) for row in cells]
