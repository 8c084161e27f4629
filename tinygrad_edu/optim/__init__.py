"""Optimizers, which move parameters against their gradients, and learning rate schedules.

optimizer.py keeps the parameters and their state, stepping.py is the loop over them, and sgd.py,
adaptive.py and lbfgs.py hold the formulas. progress.py lets schedules resume.
"""

# mypy: implicit-reexport
from . import lr_scheduler
from .adaptive import Adadelta, Adagrad, Adam, AdamW, RMSprop
from .lbfgs import LBFGS
from .optimizer import Optimizer
from .sgd import SGD
