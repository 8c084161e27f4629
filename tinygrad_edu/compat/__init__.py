"""Spellings that exist only for the sake of PyTorch scripts."""

__all__: list[str] = []
