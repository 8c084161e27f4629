import pytest

import tinygrad_edu as tg
from tests.testing.closeness_cases import outcomes
from tinygrad_edu.testing import assert_close


def test_what_counts_as_close():
    passed, expected = outcomes(tg, assert_close)
    assert passed == expected


def test_the_message_locates_the_worst_element():
    actual, expected = {"w": tg.tensor([[1.1, 2.0, 4.0]])}, {"w": tg.tensor([[1.0, 2.0, 3.0]])}
    with pytest.raises(
        AssertionError, match=r"\['w'\]: 2 of 3 .* \[0, 2\], is 4.0 and should be 3"
    ):
        assert_close(actual, expected)
    with pytest.raises(AssertionError, match=r"^Step 3: At"):
        assert_close(actual, expected, msg=lambda text: f"Step 3: {text}")


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="both rtol and atol"):
        assert_close(1.0, 1.0, rtol=0.1)
    with pytest.raises(TypeError, match="str"):
        assert_close("a", "a")
