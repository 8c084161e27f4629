"""Checking gradients against finite differences."""

gradcheck = gradgradcheck = None
