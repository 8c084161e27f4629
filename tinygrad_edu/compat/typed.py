"""`FloatTensor` and its kin: PyTorch's older way to name a dtype."""

from typing import Any

from ..tensors import Tensor, dtypes


class TensorType(type):
    """A constructor of one dtype, which `isinstance` and `x.type(...)` also accept.

    >>> x = tg.LongTensor([1, 2])
    >>> isinstance(x, tg.LongTensor), x.type(tg.FloatTensor)
    (True, tensor([1., 2.]))
    """

    dtype: Any  # NumPy's, so that this class can stand wherever a dtype can

    def __call__(cls, *sizes_or_data: Any, device: Any = None) -> Tensor:
        return Tensor(*sizes_or_data, dtype=cls.dtype, device=device)

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, Tensor) and value._array.dtype == cls.dtype

    def __repr__(cls) -> str:
        return f"<class 'torch.{cls.__name__}'>"


def typed(dtype: dtypes.dtype) -> Any:
    return TensorType(f"{dtype.title}Tensor", (), {"dtype": dtype.dtype})


HalfTensor, FloatTensor, DoubleTensor = map(typed, (dtypes.float16, dtypes.float32, dtypes.float64))
ShortTensor, IntTensor, LongTensor = map(typed, (dtypes.int16, dtypes.int32, dtypes.int64))
BoolTensor, ByteTensor, CharTensor = map(typed, (dtypes.bool_, dtypes.uint8, dtypes.int8))
