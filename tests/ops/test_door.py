"""An observer sees each way to a tensor's numbers, and the work is still done."""

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu.ops.kinds.door import Observer, change, might, peek, run, touch


def test_every_door_reports_to_the_observer():
    doors, x = [], tg.ones(2)

    class Noting(Observer):
        def call(self, door, *args, **options):
            doors.append(door)
            return super().call(door, *args, **options)

    with Noting():
        change(lambda array: array.fill(3), x)
        assert (run(np.sum, x), might(np.any, x), peek(x).tolist()) == (6, True, [3, 3])
        x.detach()
    assert doors == [change, run, might, peek, touch]
