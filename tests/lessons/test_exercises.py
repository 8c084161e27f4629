"""Each exercise refuses its blank, and tells what is wrong with an answer of the wrong sign."""

import re

import pytest

import tinygrad_edu as tg
from tests.scripts import ROOT
from tests.test_docs import BLOCK


@pytest.fixture(autouse=True)
def default_dtype():
    yield
    tg.set_default_dtype(tg.float32)


@pytest.mark.parametrize("lesson", ["perceptron", "cross-entropy", "xor", "backpropagation"])
def test_only_a_right_answer_passes(lesson):
    page = (ROOT / f"docs/lessons/{lesson}.md").read_text(encoding="utf-8")
    names, solutions = {"__name__": "lesson"}, 0
    for block in BLOCK.finditer(page):
        answer, _, check = block["code"].rpartition("\nassert ")
        if not answer:
            exec(re.sub(r".*\.save\(.*", "", block["code"]), names)
            continue
        with pytest.raises(tg.InputError, match="It returned Ellipsis"):
            eval(check, names)
        exec(
            re.sub(
                r'return ({"b": )?(.*?)(, (?:dout|h|a)[ .]|}?$)',
                r"return \1-(\2)\3",
                answer,
                flags=re.M,
            ),
            names,
        )
        with pytest.raises(tg.autograd.GradcheckError, match=r"(?s)wrong sign.*It should be"):
            eval(check, names)
        solutions += 1
    assert solutions == page.count("<summary>Solution")
