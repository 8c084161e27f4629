"""Checking gradients against finite differences. All but gradients.py loads when first needed.

gradients.py    `gradcheck` and `gradgradcheck`
verdict.py      the course of a check
copies.py       float64 copies of the tensors that the function uses
differences.py  the search for a mismatch between backward and finite differences
blame.py        its cause: an op's rule, or a cut in the graph
slips.py        what is wrong with that rule
"""

from .. import autograd
from .gradients import GradcheckError, gradcheck, gradgradcheck

autograd.gradcheck, autograd.gradgradcheck = gradcheck, gradgradcheck
autograd.GradcheckError = GradcheckError
