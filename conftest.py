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


def pytest_ignore_collect(collection_path, config):
    """Looking for docstring examples imports a file, which would run benchmarks and scripts."""
    in_tests = collection_path.is_relative_to(config.rootpath / "tests")
    if in_tests and collection_path.suffix == ".py" and not collection_path.match("test_*.py"):
        return True
    return None
