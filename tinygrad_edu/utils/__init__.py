"""Datasets and loaders, in `utils.data`."""

# mypy: implicit-reexport
from . import data
