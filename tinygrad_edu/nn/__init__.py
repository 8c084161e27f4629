"""Layers and losses, as modules. Each calls its function in `nn.functional`."""

from . import functional, init
from .activations import ReLU, Sigmoid, Tanh
from .containers import Sequential
from .linear import Linear
from .losses import BCELoss, BCEWithLogitsLoss, CrossEntropyLoss, MSELoss
from .module import Module
from .parameter import Parameter
from .convolution import *
from .pooling import *
from .recurrent import *
from .normalization import *
from .attention import *
