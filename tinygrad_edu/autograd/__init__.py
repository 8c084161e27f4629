"""Gradients as values: `grad`, custom `Function`s, Jacobians, and checks by finite differences."""

# mypy: implicit-reexport

from ..engine import enable_grad, no_grad, set_grad_enabled
from . import function, functional
from .checking import GradcheckError, gradcheck, gradgradcheck
from .function import Function
from .passes import backward, grad
from .variable import Variable
