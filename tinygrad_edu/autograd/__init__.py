"""Gradients as values: `grad`, custom `Function`s, Jacobians, and checks by finite differences."""

from ..engine import enable_grad, no_grad, set_grad_enabled
from .checking import gradcheck, gradgradcheck
from .passes import backward, grad
from .variable import Variable
