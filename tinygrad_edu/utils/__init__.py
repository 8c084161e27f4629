"""Datasets and loaders, in `utils.data`."""

from . import data
