"""The nonlinearities that go between layers."""

import numpy as np

from ..engine import Array, op
from .reductions import largest, sum
from .selection import masked


@op
def sigmoid(x: Array) -> Array:
    """σ(x) = 1 / (1 + e⁻ˣ)"""
    return np.reciprocal(1 + np.exp(-x))


@sigmoid.grad("x")
def _(grad: Array, out: Array) -> Array:
    return grad * out * (1 - out)


@op
def tanh(x: Array) -> Array:
    """The hyperbolic tangent"""
    return np.tanh(x)


@tanh.grad("x")
def _(grad: Array, out: Array) -> Array:
    return grad * (1 - out * out)


@op
def relu(x: Array) -> Array:
    """max(x, 0), with slope 0 at 0"""
    return np.maximum(x, 0)


@relu.grad("x")
def _(grad: Array, out: Array) -> Array:
    return masked(grad, out > 0)


@op
def logaddexp(a: Array, b: Array) -> Array:
    """log(eᵃ + eᵇ), without overflow"""
    return np.logaddexp(a, b)


@logaddexp.grad("a")
def _(grad: Array, a: Array, b: Array) -> Array:
    return grad * sigmoid(a - b)


@logaddexp.grad("b")
def _(grad: Array, a: Array, b: Array) -> Array:
    return grad * sigmoid(b - a)


@op
def softmax(x: Array, axis: int) -> Array:
    """eˣ / Σ eˣ along an axis"""
    powers = np.exp(x - largest(x, axis))  # the shift cancels, and keeps eˣ from overflowing
    return powers / sum(powers, (axis,), True)


@softmax.grad("x")
def _(grad: Array, out: Array, axis: int) -> Array:
    return out * (grad - sum(grad * out, (axis,), True))


@op
def log_softmax(x: Array, axis: int) -> Array:
    """x − log Σ eˣ along an axis"""
    shifted = x - largest(x, axis)
    return shifted - np.log(sum(np.exp(shifted), (axis,), True))


@log_softmax.grad("x")
def _(grad: Array, out: Array, axis: int) -> Array:
    return grad - np.exp(out) * sum(grad, (axis,), True)
