"""A convolution's result behaves as in PyTorch, whatever order its memory has."""

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tinygrad_edu import nn


def convolved():
    """A convolution's result of shape (3, 2, 2, 2), in which every element is 1."""
    return F.conv2d(tg.ones(3, 1, 2, 2), tg.ones(2, 1, 1, 1))


def test_a_hook_that_only_reads_does_not_break_an_inplace_relu():
    model = nn.Sequential(nn.Conv2d(1, 2, 1), nn.ReLU(inplace=True))
    means = []
    model[0].register_forward_hook(lambda m, i, out: means.append(out.view(-1).mean().item()))
    assert model(tg.ones(3, 1, 2, 2)).shape == (3, 2, 2, 2)


def test_a_view_of_a_part_follows_a_write_to_the_whole():
    y = convolved()
    v = y[1:].view(-1)
    y.mul_(5)
    assert v.tolist() == [5.0] * 16


def test_a_write_through_reshape_arrives():
    mask = (convolved() > 0).float()
    mask.reshape(-1)[:] = 0
    assert mask.sum().item() == 0


def test_it_is_contiguous():
    assert convolved().is_contiguous()


def test_numpy_and_strides_show_rows():
    assert convolved().numpy().flags.c_contiguous
    assert convolved().stride() == (8, 4, 2, 1)


def test_a_users_op_can_write_through_a_reshape():
    @tg.op
    def first_cleared(x):
        x.reshape(-1)[0] = 0
        return x

    assert first_cleared(convolved()).sum().item() == 23


def test_a_permuted_picture_keeps_its_own_order():
    picture = 2 * tg.ones(4, 5, 3, 1).permute(3, 2, 0, 1)
    assert not picture.is_contiguous()
    assert picture.stride()[1:] == tg.zeros_like(picture).stride()[1:] == (1, 15, 3)
    assert (2 * convolved().transpose(0, -1)).stride() == (1, 4, 2, 8)
