"""Programs in the style of PyTorch courses print the same under PyTorch and under the runner."""

import re
import runpy
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest
import torch

SCRIPTS = sorted(Path(__file__).with_name("scripts").glob("*.py"))
FRACTION = re.compile(r"\d+\.\d+(?:e[-+]\d+)?")


def within_the_last_digit(ours, theirs):
    """Our text, with PyTorch's number wherever ours was only rounded the other way."""
    expected = iter(FRACTION.findall(theirs))

    def settle(match):
        other = next(expected, match[0])
        unit = Decimal(1).scaleb(Decimal(other).as_tuple().exponent)
        close = abs(Decimal(other) - Decimal(match[0])) <= unit <= Decimal("0.01")
        return other if close and len(other) == len(match[0]) else match[0]

    return FRACTION.sub(settle, ours)


def test_only_the_last_digit_is_forgiven():
    assert within_the_last_digit("0.124 0.124 2.0", "0.125 0.126 2.1") == "0.125 0.124 2.0"


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_the_same_text(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    # Importing PyTorch's op_db forbids setting its backend flags, which these scripts do.
    monkeypatch.setitem(
        torch.backends.flags_frozen.__globals__, "__allow_nonbracketed_mutation_flag", True
    )
    runpy.run_path(str(script), run_name="__main__")
    expected = capsys.readouterr().out
    command = [sys.executable, "-m", "tinygrad_edu", script]
    ours = subprocess.run(command, capture_output=True, text=True)
    assert (ours.returncode, ours.stderr) == (0, "")
    assert within_the_last_digit(ours.stdout, expected) == expected
