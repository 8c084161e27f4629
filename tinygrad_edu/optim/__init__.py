"""Optimizers, which move parameters against their gradients, and learning rate schedules."""

from .sgd import SGD
