"""Gradients as values: `grad`, custom `Function`s, Jacobians, and checks by finite differences."""

from .checking import gradcheck, gradgradcheck
