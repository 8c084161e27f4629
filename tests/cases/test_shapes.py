"""Where autograd engines go wrong: indexing, broadcasting and shapes."""

import tinygrad_edu as tg
from tests.cases.support import check, check_right_or_refused, leaf
from tinygrad_edu import nn


def test_repeated_index_adds_up():
    """An element read several times, also by its negative index, gets the sum of the gradients."""
    x = leaf([1.0, 2.0, 3.0])
    (x[[0, 0, 2, -1]] * tg.tensor([1.0, 10.0, 100.0, 1000.0])).sum().backward()
    check(x.grad, [11, 0, 1100])


def test_index_changed_after_forward():
    """The gradient goes to the positions read in forward, even if the index is reused later."""
    x = leaf([1.0, 2.0, 3.0])
    positions = [0, 1]
    total = x[positions].sum()
    positions[0] = 2
    total.backward()
    check(x.grad, [1, 1, 0])

    y = leaf([1.0, 2.0, 3.0])
    index = tg.tensor([0, 1])
    total = y[index].sum()

    def finish():
        index[0] = 2
        total.backward()

    check_right_or_refused(finish, y, [1, 1, 0], match="input 'key' .* was modified")


def test_broadcast_gradient_is_summed_to_each_operand():
    """Both added leading axes and stretched size-1 axes are summed away."""
    column, row = leaf([[1.0], [2.0], [3.0]]), leaf([10.0, 20.0, 30.0])
    single = leaf([[[[2.0]]]])
    (column * row * single * tg.ones(2, 1, 1)).sum().backward()
    check(column.grad, [[240], [240], [240]])
    check(row.grad, [24, 24, 24])
    check(single.grad, [[[[720]]]])


def test_matmul_with_vectors():
    """Matrix-vector, vector-matrix and dot products are right when all sizes are equal."""
    seed = tg.tensor([1.0, 10.0])
    m, v = leaf([[1.0, 2.0], [3.0, 4.0]]), leaf([5.0, 6.0])
    (m @ v).backward(seed)
    check(m.grad, [[5, 6], [50, 60]])
    check(v.grad, [31, 42])
    m, v = leaf([[1.0, 2.0], [3.0, 4.0]]), leaf([5.0, 6.0])
    (v @ m).backward(seed)
    check(m.grad, [[5, 50], [6, 60]])
    check(v.grad, [21, 43])
    v = leaf([5.0, 6.0])
    (v @ v).backward()
    check(v.grad, [10, 12])


def test_reduction_gradient_returns_along_the_reduced_axes():
    """Negative and tuple dims are restored correctly, even where a wrong axis would also fit."""
    seed = tg.tensor([4.0, 40.0])
    x = leaf([[1.0, 2.0], [3.0, 4.0]])
    x.sum(dim=-1).backward(seed)
    check(x.grad, [[4, 4], [40, 40]])
    y = tg.ones(2, 2, 2, requires_grad=True)
    y.mean(dim=(-1, 0)).backward(seed)
    check(y.grad, [[[1, 1], [10, 10]], [[1, 1], [10, 10]]])


def test_empty_tensors():
    """An empty broadcast or an empty batch gives zero gradients of the right shape."""
    scale = leaf([[2.0], [3.0]])
    (scale * tg.ones(2, 0)).sum().backward()
    check(scale.grad, [[0], [0]])
    layer = nn.Linear(3, 2)
    out = layer(tg.zeros(0, 3))
    assert tuple(out.shape) == (0, 2)
    out.sum().backward()
    check(layer.weight.grad, [[0, 0, 0], [0, 0, 0]])
    check(layer.bias.grad, [0, 0])
