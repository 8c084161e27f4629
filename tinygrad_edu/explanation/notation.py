"""Printing expressions as mathematics, in Unicode and in LaTeX."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..symbolic.expressions import Expression
from .lines import Layout, Name
from .printer import (
    ATOM,
    COMPARISON,
    MATRIX,
    POWER,
    PRODUCT,
    QUOTIENT,
    SUM,
    Form,
    Printer,
    comparisons,
    infix,
)
from .text import visible


class Unicode(Printer):
    """Formulas for a terminal: δ_h = (δ_y w2ᵀ) ⊙ h ⊙ (1 − h)"""

    minus, times, total, space = "−", "·", "Σ", " "
    roles = {"": "%s", "delta": "δ_%s", "grad": "∂{loss}/∂%s"}  # noqa: RUF012
    slope = POWER
    subscript, transposed, sigmoid, infinity = "_%s", "%sᵀ", "σ", "∞"
    forms = comparisons("= ≠ < ≤ > ≥", "[%s {} %s]", ATOM) | {
        "add": infix("+", SUM, SUM, MATRIX),
        "subtract": infix("−", SUM, SUM, MATRIX),
        "multiply": infix("⊙", PRODUCT, PRODUCT, PRODUCT),
        "divide": infix("/", QUOTIENT, QUOTIENT, POWER),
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

    def name(self, name: Name) -> str:
        before, after = self.roles[name.role].split("%s")
        return before.replace("{loss}", self.loss) + self.identifier(name.text) + after

    def constant(self, value: Any) -> str:
        if isinstance(value, int | float) and not isinstance(value, bool):
            size = self.infinity if math.isinf(value) else self.number(abs(value))
            return self.minus * (value < 0) + size
        if isinstance(value, np.ndarray):
            small = value.size <= 6
            return self.text(value.tolist()) if small else self.applied("constant", value.shape)[0]
        if isinstance(value, str):  # without quotes it would pass for a variable
            return self.word(repr(value))
        plain = value is None or isinstance(value, bool | slice | np.dtype)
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
        if x.kind == "power" and x.args[1] == 2:
            return self.filled(self.forms["square"], x.args[:1])
        if x.kind == "multiply":
            if x.args[0] is x.args[1]:
                return self.filled(self.forms["square"], x.args)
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
            case "op" if first.name == "sigmoid" and first.is_built_in:
                return f"{self.sigmoid}({self.listed(rest)})", ATOM
            case "op" | "step":
                return self.applied(getattr(first, "name", first), rest)
            case "cast" if x.dtype.kind == "f":  # to mathematics, it is the same number
                return self.texts[self.layout.resolve(first)]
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
