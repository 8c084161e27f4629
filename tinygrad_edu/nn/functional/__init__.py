"""The functions behind the layers and losses. They check their arguments, then call ops."""

from ...tensors.pointwise import relu, sigmoid, tanh
from ...tensors.reductions import log_softmax, softmax
from .linear import linear
from .losses import binary_cross_entropy, binary_cross_entropy_with_logits, cross_entropy, mse_loss
from .convolution import *
from .pooling import *
from .dropout import dropout, dropout2d
from .padding import pad
from .normalization import *
from .attention import *
