"""Settings for every test, including the examples in docstrings."""

import os

import numpy as np
import pytest
from hypothesis import settings

import tinygrad_edu as tg

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.register_profile("thorough", max_examples=1000, deadline=None)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))
os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(autouse=True)
def fresh_start(doctest_namespace):
    doctest_namespace.update(tg=tg, np=np, nn=tg.nn, F=tg.nn.functional)
    tg.manual_seed(0)
