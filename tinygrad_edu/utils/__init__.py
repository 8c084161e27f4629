"""Datasets and loaders, in `utils.data`."""
