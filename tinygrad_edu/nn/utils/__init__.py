"""Gradient clipping, and batches of sequences."""

# mypy: implicit-reexport
from . import rnn
from .clipping import clip_grad_norm_, clip_grad_value_
