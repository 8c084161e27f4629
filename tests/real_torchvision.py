"""torchvision, as an oracle. Its compiled ops may be for another build of PyTorch."""

from unittest import mock

with mock.patch("torch.library.register_fake", lambda *_, **__: lambda function: function):
    import torchvision

__all__ = ["torchvision"]
