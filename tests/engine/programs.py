"""Random programs with shared values, views and in-place changes, as a Hypothesis strategy.

A program is Python source that uses only tensor methods, so it runs on any library with PyTorch's
names, and a failing example prints as code to paste. Every step is smooth, with bounded growth.
"""

import math
import re
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

import tinygrad_edu as tg

SHAPES = [(2, 3), (3, 3), (3,), (3, 1), (), (2, 1, 3), (1,), (3, 2)]
UNARY = [
    *["{a}.tanh()", "{a}.sigmoid()", "{a}.sin()", "{a}.cos().exp()", "-{a}", "{a}.clone()"],
    *["1 - {a} / 2", "({a}.square() + 1).log()", "({a} ** 2 + 1).sqrt()", "{a}.sum()"],
    *["{a}.mean({dim})", "{a}.sum({dim}, keepdim=True)", "{a}.softmax({dim})"],
    *["{a}.logsumexp({dim})", "{a}.cumsum({dim})", "{a}.flip({dim})", "{a}[[0, 0, -1]]"],
]
BINARY = [
    *["{a} + {b}", "{a} - {b}", "{a} * {b}", "{a} / ({b} * {b} + 1)", "{a} @ {b}"],
    *["lib.cat([{a}, {b}], {dim})", "lib.stack([{a}, {b}], {dim})"],
]
VIEWS = [
    *["{a}[{key}]", "{a}[{key}]", "{a}.transpose(0, -1)", "{a}.unsqueeze({dim})", "{a}.squeeze()"],
    *["{a}.view(-1)", "{a}.reshape(-1, 3)", "{a}.flatten()", "{a}.expand(2, *{a}.shape) * 1"],
]
WRITES = [
    *["{a} += {b}", "{a} -= {b}", "{a} *= {b}.tanh()", "{a}.mul_({b})", "{a}.mul_(0.5)"],
    *["{a}.tanh_()", "{a}.sigmoid_()", "{a}.copy_({b})", "{a}.zero_()", "{a}[{key}] = {b}"],
    *["{a}[{key}] = 0.5", "{a}[{key}] += {b}", "{a}[{key}] *= 2", "{a}[[-1]] = {b}"],
]
KEYS = ["0", "-1", "1:", ":1", "::2", "...", "None", ":, 0", "..., 1:", "0, -1", "-1, ::2"]

MISFIT = re.compile(  # the only reasons for which a line may be left out
    "no elements to index|too many indices|does not fit in place|not broadcast|as matrices"
    "|(concatenate|stack) cannot work on|invalid for input of size|view size is not compatible"
)


@dataclass(frozen=True)
class Program:
    """`program(*program.inputs())` is a number that depends on every value that was made."""

    shapes: tuple
    lines: tuple

    def inputs(self, lib=tg):
        random = np.random.default_rng(0)
        arrays = [random.uniform(-1, 1, shape) for shape in self.shapes]
        return [lib.tensor(array, dtype=lib.float64, requires_grad=True) for array in arrays]

    def values(self, inputs, lib=tg):
        """The program's variables by name, once it has run."""
        values = {f"x{i}": each for i, each in enumerate(inputs)}
        exec("\n".join(self.lines), {"lib": lib}, values)
        return values

    def __call__(self, *inputs, lib=tg):
        total = 0
        for i, value in enumerate(self.values(inputs, lib).values()):
            weights = np.cos(i + np.arange(value.numel())).reshape(tuple(value.shape))
            total = total + (value * lib.tensor(weights, dtype=value.dtype)).sum()
        return total

    def __repr__(self):
        return "\n".join([f"# x0, x1, ... have the shapes {self.shapes}", *self.lines])


@st.composite
def programs(draw, in_place=True, max_steps=12):
    """Programs whose forward pass runs. With `in_place`, backward may have to refuse some."""
    random = draw(st.randoms(use_true_random=True))
    shapes = tuple(draw(st.lists(st.sampled_from(SHAPES), min_size=1, max_size=3)))
    # Leaves cannot be written to, so there are copies, and a buffer that starts outside the graph.
    lines = [f"v{i} = x{i} * 1" for i in range(len(shapes))]
    lines += ["buffer = lib.ones(2, 3, dtype=x0.dtype)"] if in_place else []
    program = Program(shapes, tuple(lines))
    kinds = [UNARY, BINARY, VIEWS, *([VIEWS, WRITES, WRITES] if in_place else [])]
    for _ in range(draw(st.integers(1, max_steps))):
        program = extended(program, draw(st.sampled_from(kinds)), random)
    return program


def extended(program, templates, random):
    """The program with one more line, if one of a few tries fits the shapes of its values."""
    names = list(program.values(program.inputs()))
    for _ in range(10):
        a, b = random.choice(names[len(program.shapes) :]), random.choice(names)
        dim, key = random.choice([0, -1]), random.choice(KEYS)
        line = random.choice(templates).format(a=a, b=b, dim=dim, key=key)
        line = line if templates is WRITES else f"v{len(names)} = {line}"
        longer = Program(program.shapes, (*program.lines, line))
        try:
            values = longer.values(longer.inputs()).values()
        except (tg.InputError, IndexError) as error:
            if not MISFIT.search(str(error)):
                raise
            continue
        if all(0 < value.numel() <= 40 and value.abs().max() < 20 for value in values):
            return longer
    return program


def finite_differences(function, inputs, step=1e-6):
    """The gradient of a function that returns one number, as one array for each float64 input."""
    arrays = [each.detach().numpy().copy() for each in inputs]

    def moved(array, i, distance):
        original = array.flat[i]
        array.flat[i] += distance
        value = function(*[tg.tensor(each, requires_grad=True) for each in arrays]).item()
        array.flat[i] = original
        return value

    return [
        np.reshape(
            [moved(array, i, step) - moved(array, i, -step) for i in range(math.prod(array.shape))],
            array.shape,
        )
        / (2 * step)
        for array in arrays
    ]
