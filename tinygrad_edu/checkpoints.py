"""Checkpoints."""

save = load = None
