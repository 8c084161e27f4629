"""Living beside Python, NumPy, pandas and pytest."""

import collections
import contextlib
import contextvars

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.tensors.base import from_dlpack


def test_comparing_with_a_foreign_object_defers_to_it():
    assert tg.tensor(1.0) == pytest.approx(1.0)
    assert (tg.ones(2) == object()) is False


def test_numpy_stacks_a_deque_of_tensors():
    assert np.stack(collections.deque([tg.ones(1), tg.ones(1)])).shape == (2, 1)


def test_hooks_see_the_callers_context():
    note, seen, w = (
        contextvars.ContextVar("note", default="lost"),
        [],
        tg.ones(1, requires_grad=True),
    )
    note.set("kept")
    w.register_hook(lambda grad: seen.append((note.get(), str(grad.numpy()))))
    with np.printoptions(precision=2):
        (w / 3).sum().backward()
    assert seen == [("kept", "[0.33]")]


def test_no_grad_generator_cleans_up_without_recording():
    seen = []

    @contextlib.contextmanager
    @tg.no_grad()
    def swapped_weights():
        try:
            yield
        finally:
            seen.append(tg.is_grad_enabled())

    with contextlib.suppress(KeyError), swapped_weights():
        raise KeyError
    assert seen == [False]


def test_keywords_at_their_default_values_are_accepted():
    layer = nn.Embedding(2, 2, max_norm=None, sparse=False)
    layer.load_state_dict(layer.state_dict(), assign=False)
    assert len(tg.ones(2).split(split_size=1)) == 2


def test_an_op_can_be_declared_in_a_namespace_without_a_name():
    scope = {"tg": tg}
    exec("@tg.op\ndef double(x):\n    return 2 * x", scope)
    assert scope["double"](tg.ones(1)).item() == 2


def test_gradcheck_passes_a_function_that_looks_at_the_class_of_its_input():
    def double(x):
        return x * 2 if type(x) is tg.Tensor else tg.tensor(x) * 2

    assert tg.gradcheck(double, tg.ones(3, requires_grad=True))


OPERATORS = "add sub mul truediv floordiv mod pow matmul and or xor"


@pytest.mark.parametrize("dtype", [tg.float16, tg.float32, tg.int64])
def test_every_operator_defers_to_a_foreign_operand(dtype):
    methods = [f"__r{name}__" for name in OPERATORS.split()]
    methods += [f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge")]
    foreign = type("Foreign", (), dict.fromkeys(methods, lambda self, other: "answered"))()
    symbols = "+ - * / // % ** @ & | ^"
    for symbol in [*symbols.split(), "==", "!=", "<", "<=", ">", ">="]:
        names = {"x": tg.ones(2, dtype=dtype), "foreign": foreign}
        assert eval(f"x {symbol} foreign", names) == "answered"
        if symbol in symbols.split():
            exec(f"x {symbol}= foreign", names)
            assert names["x"] == "answered"


@pytest.mark.parametrize("name", ["add", "mul", "div", "pow", "matmul", "add_", "eq", "maximum"])
def test_a_function_refuses_a_foreign_operand(name):
    with pytest.raises(TypeError, match="numbers"):
        getattr(tg.ones(2), name)(object())


def test_a_deque_serves_as_a_list():
    assert tg.stack(collections.deque([tg.ones(1), tg.ones(1)])).shape == (2, 1)
    assert tg.tensor(collections.deque([tg.ones(1), tg.ones(1)])).shape == (2,)


def test_dlpack_shares_memory_both_ways():
    x, array = tg.ones(2), np.ones(2)
    exported, imported = np.from_dlpack(x), from_dlpack(array)
    x[0] = array[0] = 5
    assert exported.tolist() == imported.tolist() == [5, 1]
    with pytest.raises(tg.InputError, match="detach"):
        np.from_dlpack(x.requires_grad_())


def test_a_parameter_from_a_read_only_array_trains():
    column = np.array([1.0, 2.0])
    column.flags.writeable = False  # as pandas 3 gives from .values and .to_numpy()
    w = nn.Parameter(tg.from_numpy(column))
    (w * column).sum().backward()
    tg.optim.SGD([w], lr=0.5).step()
    assert (w.tolist(), column.tolist()) == ([0.5, 1], [1, 2])


def test_another_byte_order_is_converted_where_a_copy_is_allowed():
    for make in (tg.tensor, tg.as_tensor):
        assert make(np.array([1], ">i4")).dtype == tg.int32
        assert make(np.array([0.1], ">f8")).tolist() == [0.1]


def test_a_uint8_index_is_a_mask():
    assert tg.tensor([10, 20, 30])[np.array([1, 0, 1], np.uint8)].tolist() == [10, 30]


def test_scatter_takes_one_position_and_one_value():
    assert tg.zeros(3).scatter_(0, tg.tensor(1), value=1).tolist() == [0, 1, 0]
