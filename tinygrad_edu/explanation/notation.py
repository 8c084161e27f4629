"""Printing expressions as mathematics, in Unicode and in LaTeX."""

import math
import re
import unicodedata
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from .expressions import Expression, Keyword
from .lines import Layout, Name

# How tightly a piece of text holds together. A looser one needs brackets inside a tighter one.
COMPARISON, SUM, MATRIX, PRODUCT, POWER, ATOM = range(6)
KEY_STARTS = {"index": 1, "scatter": 2, "put": 2, "last_writes": 1}


class Form(NamedTuple):
    """How to write a call: a template, its tightness, and what each argument needs."""

    template: str
    tightness: int
    needs: tuple[int, ...]


def infix(sign: str, tightness: int, left: int, right: int) -> Form:
    return Form(f"%s {sign} %s", tightness, (left, right))


def comparisons(signs: str, template: str, tightness: int) -> dict[str, Form]:
    kinds = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
    forms = [Form(template.format(sign), tightness, (SUM, SUM)) for sign in signs.split()]
    return dict(zip(kinds, forms))


def as_fraction(number: float) -> Fraction | None:
    """A number such as 1/4 or 5/3, if it reads better that way than as a decimal."""
    if not math.isfinite(number):
        return None
    fraction = Fraction(number).limit_denominator(10**7)
    simple = abs(fraction.numerator) <= 2 or (len(repr(number)) > 9 and fraction.denominator < 100)
    exact = math.isclose(fraction, number, rel_tol=1e-15)
    return fraction if simple and exact and fraction.denominator > 1 else None


class Printer:
    """Writes out a layout. Subclasses say how names, numbers and calls are spelled."""

    forms: dict[str, Form]
    minus = "-"
    quotient = ATOM  # the tightness of a name such as ∂L/∂h

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.texts: dict[Expression, tuple[str, int]] = {}
        self.definitions: dict[Expression, str] = {}
        for x in layout.order:
            if x in layout.lines or x not in layout.names:
                self.texts[x] = self.expression(x)
                self.definitions[x] = self.texts[x][0]
            if x in layout.names:
                name = layout.names[x]
                self.texts[x] = self.name(name), self.quotient if name.role == "grad" else ATOM

    def text(self, value: Any, needs: int = COMPARISON) -> str:
        """An argument, in brackets if it would otherwise come apart."""
        if type(value) is Expression:
            text, tightness = self.texts[self.layout.resolve(value)]
        else:
            text = self.setting(value)
            tightness = SUM if text.startswith(self.minus) else ATOM
        return text if tightness >= needs else self.bracketed(text)

    def bracketed(self, text: str) -> str:
        return f"({text})"

    def setting(self, value: Any) -> str:
        if type(value) is Keyword:
            return f"{self.word(value[0])}={self.text(value[1])}"
        if isinstance(value, list):
            return f"[{self.listed(value)}]"
        if isinstance(value, tuple):
            return f"({self.listed(value)}{',' * (len(value) == 1)})"
        return self.constant(value)

    def listed(self, values: Sequence[Any]) -> str:
        return ", ".join(map(self.text, values))

    def key(self, entries: Sequence[Any]) -> str:
        """What goes between the brackets of an index."""
        texts = []
        for entry in entries:
            if isinstance(entry, slice):
                ends = [entry.start, entry.stop] + [entry.step] * (entry.step is not None)
                texts.append(":".join("" if end is None else str(end) for end in ends))
            else:
                texts.append("..." if entry is ... else self.text(entry))
        return ", ".join(texts[:-1] if texts[1:] and texts[-1] == "..." else texts) or "()"

    def filled(self, form: Form, args: Sequence[Any]) -> tuple[str, int]:
        return form.template % tuple(map(self.text, args, form.needs)), form.tightness

    def expression(self, x: Expression) -> tuple[str, int]:
        if x.kind in self.forms:
            return self.filled(self.forms[x.kind], x.args)
        if x.kind == "index":
            return f"{self.text(x.args[0], ATOM)}[{self.key(x.args[1:])}]", ATOM
        return self.scaled(*x.args) if x.kind == "scale" else self.call(x)

    def scaled(self, number: float, x: Expression) -> tuple[str, int]:
        fraction = as_fraction(number)
        above = fraction.numerator if fraction else number
        text, tightness = self.multiple(above, x)
        return f"{text} / {fraction.denominator}" if fraction else text, tightness

    def name(self, name: Name) -> str:
        raise NotImplementedError

    def word(self, text: str) -> str:
        return text

    def constant(self, value: Any) -> str:
        raise NotImplementedError

    def multiple(self, number: float, x: Expression) -> tuple[str, int]:
        raise NotImplementedError

    def call(self, x: Expression) -> tuple[str, int]:
        raise NotImplementedError


def visible(text: str) -> str:
    """Text that stays on its line, with escapes for what has no shape of its own."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


class Unicode(Printer):
    """Formulas for a terminal: δ_h = (δ_y w2ᵀ) ⊙ h ⊙ (1 − h)"""

    minus, times, total, space = "−", "·", "Σ", " "
    roles = {"": "%s", "delta": "δ_%s", "grad": "∂{loss}/∂%s"}  # noqa: RUF012
    quotient = POWER
    subscript, transposed, sigmoid, infinity = "_%s", "%sᵀ", "σ", "∞"
    forms = comparisons("= ≠ < ≤ > ≥", "[%s {} %s]", ATOM) | {
        "add": infix("+", SUM, SUM, MATRIX),
        "subtract": infix("−", SUM, SUM, MATRIX),
        "multiply": infix("⊙", PRODUCT, PRODUCT, PRODUCT),
        "divide": infix("/", PRODUCT, PRODUCT, POWER),
        "matmul": Form("%s %s", MATRIX, (POWER, POWER)),
        "outer": Form("%s %sᵀ", MATRIX, (POWER, ATOM)),
        "square": Form("%s²", POWER, (ATOM,)),
        "power": Form("%s^%s", POWER, (ATOM, ATOM)),
        "sqrt": Form("√%s", PRODUCT, (ATOM,)),
        "absolute": Form("|%s|", ATOM, (COMPARISON,)),
        "bitwise_and": infix("∧", COMPARISON, SUM, SUM),
        "bitwise_or": infix("∨", COMPARISON, SUM, SUM),
        "logical_not": Form("¬%s", POWER, (ATOM,)),
    }

    def __init__(self, layout: Layout, loss: str) -> None:
        self.loss = self.identifier(loss)
        super().__init__(layout)

    def identifier(self, text: str) -> str:
        return visible(text)

    def word(self, text: str) -> str:
        return visible(text)

    def name(self, name: Name) -> str:
        before, after = self.roles[name.role].split("%s")
        return before.replace("{loss}", self.loss) + self.identifier(name.text) + after

    def setting(self, value: Any) -> str:
        # The fields of a record, such as a convolution's strides, would bury the maths.
        is_records = isinstance(value, tuple) and value and hasattr(value[0], "_fields")
        return self.word("...") if is_records else super().setting(value)

    def constant(self, value: Any) -> str:
        if isinstance(value, int | float) and not isinstance(value, bool):
            size = self.infinity if math.isinf(value) else self.number(abs(value))
            return self.minus * (value < 0) + size
        if isinstance(value, np.ndarray):
            small = value.size <= 6
            return self.text(value.tolist()) if small else self.applied("constant", value.shape)[0]
        plain = value is None or isinstance(value, str | bool | slice | np.dtype)
        return self.word(str(value) if plain else getattr(value, "__name__", type(value).__name__))

    def number(self, size: float) -> str:
        return str(size) if isinstance(size, int) else f"{size:.6g}"

    def multiple(self, number: float, x: Expression) -> tuple[str, int]:
        text = self.text(x, MATRIX)
        if abs(number) != 1:
            gap = f" {self.times} " if text[0].isdigit() else self.space
            text = self.constant(abs(number)) + gap + text
        return self.minus * (number < 0) + text, SUM if number < 0 else MATRIX

    def expression(self, x: Expression) -> tuple[str, int]:
        if x.kind == "matmul" and x.shape == ():
            return self.filled(infix(self.times, MATRIX, POWER, POWER), x.args)
        if x.kind == "multiply":
            if x.args[0] is x.args[1]:
                return self.filled(self.forms["square"], x.args)
            if number_in(x.args[0]) is not x.args[0]:
                return self.scaled(number_in(x.args[0]), x.args[1])
            if () in [getattr(arg, "shape", ()) for arg in x.args]:
                return self.filled(infix(self.times, PRODUCT, PRODUCT, PRODUCT), x.args)
        return super().expression(x)

    def call(self, x: Expression) -> tuple[str, int]:
        (first, *rest), last = x.args, len(x.shape) - 1
        match x.kind:
            case "full" | "array":
                text = self.text(first)
                if x.kind == "full" and x.shape:
                    return self.applied("full", [x.shape, first])
                return text, SUM if text.startswith(self.minus) else ATOM
            case "sum":
                over = self.subscript % self.axes(first, rest[0]) if rest[0] is not None else ""
                return f"{self.total}{over} {self.text(first, POWER)}", MATRIX
            case "transpose" if rest[0] == (*range(last - 1), last, last - 1):
                return self.transposed % self.text(first, ATOM), POWER
            case "where" if number_in(rest[1]) == 0:
                if number_in(rest[0]) == 1:
                    return self.text(first, ATOM), ATOM
                return self.filled(self.forms["multiply"], [number_in(rest[0]), first])
            case "mean" | "max" | "min":
                return self.applied(x.kind, [first, *filter(None, rest[:1])])
            case "op" if first.name == "sigmoid" and not first.guarded:
                return f"{self.sigmoid}({self.listed(rest)})", ATOM
            case "op" | "step":
                title = getattr(first, "name", first)  # a Function is also its own first argument
                return self.applied(
                    title, [arg for arg in rest if type(arg) is not str or arg != title]
                )
        if start := KEY_STARTS.get(x.kind):
            given = f"{self.listed(x.args[:start])}, [{self.key(x.args[start:])}]"
            return f"{self.word(x.kind)}({given})", ATOM
        return self.applied(x.kind, x.args)

    def applied(self, function: str, args: Sequence[Any]) -> tuple[str, int]:
        return f"{self.word(function)}({self.listed(args)})", ATOM

    def axes(self, x: Expression, axes: tuple[int, ...]) -> str:
        if len(x.shape) == 2 and len(axes) == 1:
            return self.word(("rows", "columns")[axes[0]])
        return self.applied("axis" if len(axes) == 1 else "axes", axes)[0]

    def document(self, equations: list[tuple[str, str]], notes: list[str]) -> str:
        return "\n".join([f"{left} = {right}" for left, right in equations] + notes)


def number_in(x: Any) -> Any:
    """A constant's number, where its shape goes without saying. Anything else stays as it is."""
    return x.args[0] if type(x) is Expression and x.kind == "full" else x


ESCAPES = {c: "\\" + c for c in "{}$&#%_"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "-": "{-}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
}


class Latex(Unicode):
    r"""Formulas for a page: \delta_{h} = (\delta_{y} \, w_{2}^\top) \odot h \odot (1 - h)"""

    minus, times, total, space = "-", r"\cdot", r"\sum\nolimits", r" \, "
    roles = {  # noqa: RUF012
        "": "%s",
        "delta": r"\delta_{%s}",
        "grad": r"\frac{\partial {loss}}{\partial %s}",
    }
    subscript, transposed, sigmoid, infinity = "_{%s}", r"{%s}^\top", r"\sigma", r"\infty"
    forms = (
        Unicode.forms
        | comparisons(r"= \ne < \le > \ge", "[%s {} %s]", ATOM)
        | {
            "subtract": infix("-", SUM, SUM, MATRIX),
            "multiply": infix(r"\odot", PRODUCT, PRODUCT, PRODUCT),
            "divide": Form(r"\frac{%s}{%s}", POWER, (COMPARISON, COMPARISON)),
            "matmul": Form(r"%s \, %s", MATRIX, (POWER, POWER)),
            "outer": Form(r"%s \, {%s}^\top", MATRIX, (POWER, ATOM)),
            "square": Form("{%s}^2", POWER, (ATOM,)),
            "power": Form("{%s}^{%s}", POWER, (ATOM, COMPARISON)),
            "sqrt": Form(r"\sqrt{%s}", POWER, (COMPARISON,)),
            "bitwise_and": infix(r"\land", COMPARISON, SUM, SUM),
            "bitwise_or": infix(r"\lor", COMPARISON, SUM, SUM),
            "logical_not": Form(r"\lnot %s", POWER, (ATOM,)),
        }
    )

    def bracketed(self, text: str) -> str:
        tall = r"\frac" in text or r"\sum" in text
        return rf"\left({text}\right)" if tall else f"({text})"

    def identifier(self, text: str) -> str:
        if not (simple := re.fullmatch(r"([A-Za-z])(_hat)?([0-9]*)", text)):
            return self.word(text)
        letter = rf"\hat{{{simple[1]}}}" if simple[2] else simple[1]
        return f"{letter}_{{{simple[3]}}}" if simple[3] else letter

    def word(self, text: str) -> str:
        # A loose accent would attach itself to the brace or command before it.
        letters = (ascii(c)[1:-1] if unicodedata.combining(c) else c for c in visible(text))
        return r"\text{" + "".join(ESCAPES.get(c, c) for c in "".join(letters)) + "}"

    def number(self, size: float) -> str:
        digits, _, exponent = super().number(size).partition("e")
        if not exponent:
            return digits
        return "{" + (digits != "1") * rf"{digits} \cdot " + f"10^{{{int(exponent)}}}}}"

    def document(self, equations: list[tuple[str, str]], notes: list[str]) -> str:
        rows = [f"{left} &= {right}" for left, right in equations]
        rows += [f"& {self.word(note)}" for note in notes]
        return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"
