"""Making, indexing, changing and printing tensors."""

import copy
import pickle

import numpy as np
import torch

torch.manual_seed(1729)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
print("device:", device, torch.__version__ >= "2.0")

scalar, vector = torch.tensor(7), torch.tensor([7, 7])
matrix = torch.tensor([[1, 2, 3], [4, 5, 6]], dtype=torch.float64, device=device)
for tensor in (scalar, vector, matrix):
    print(tensor, tensor.ndim, tensor.shape, tensor.dtype, tensor.device, tensor.type())
print(type(matrix), type(matrix.shape), type(matrix.dtype), type(scalar.item()))
print(torch.Tensor(2, 3).size(), torch.Tensor([2, 3]), torch.LongTensor([[1], [2]]))
print(torch.rand(size=(2, 3)), torch.randn(2, 2), torch.randint(3, 10, (2, 2)), torch.randperm(6))
print(torch.arange(start=0, end=1, step=0.25), torch.linspace(-1, 1, steps=5), torch.eye(2))
print(torch.zeros_like(input=vector), torch.full((2,), 3.14), torch.ones(2, dtype=torch.int16))
print(torch.tensor([1e-6, 1.0]), torch.tensor([1e9, 2.5]), torch.tensor([float("nan"), torch.inf]))
print(torch.arange(2000.0).reshape(40, 50))

x = torch.arange(12, dtype=torch.float32).view(3, -1)
print(x[0], x[:, -1], x[..., 1:3], x[[0, 2], [1, 3]], x[x > 8], x[None].shape, sep="\n")
x[x < 2] = 0
x[1] += 10
x[:, 0] = torch.tensor([-1.0, -2.0, -3.0])
print(x, x.T.is_contiguous(), x.t().stride(), len(x), x.numel())
print(x.sum(axis=0), x.mean(dim=1, keepdims=True), x.std(), x.argmax(), x.cumsum(axis=1))
values, indices = x.max(dim=1)
print(values, indices, x.min(0), torch.topk(x[2], 2), torch.sort(x[1], descending=True))
print(f"{x.mean():.4f} {x.max()} {x[0]}", "%f" % x[1, 1], int(x[2, 2]), x[0].tolist())  # noqa: UP031

print(torch.cat([x, x], dim=1).shape, torch.stack([x, x]).shape, x.unsqueeze(1).squeeze().shape)
print(torch.chunk(x, 2, dim=1), x.split([1, 2]), x.permute(1, 0).flatten())
print(x @ x.T, torch.mv(x, torch.ones(4)), torch.einsum("ij,ij->i", x, x), torch.linalg.norm(x))
print(vector / 2, vector // 2, vector**2, vector % 4, vector * 0.5, vector == 7, -vector)
print(torch.where(x > 5, x, 0.0), x.clamp(0, 9).int(), torch.unique(x.long() % 3), x[0].nonzero())
result = torch.empty(3, 4)
torch.mul(x, x, out=result)
print(result.sqrt_().add_(1), x.type(torch.LongTensor).dtype, x.to(torch.float16))

array = np.ones(3)
shared = torch.from_numpy(array)
np.add(array, 1, out=array)
shared.mul_(2)
print(shared, array, shared.numpy().dtype, np.sin(shared.numpy()), np.asarray(vector))
print(copy.deepcopy(shared), pickle.loads(pickle.dumps([vector, x.shape, x.dtype])))

torch.set_printoptions(precision=2, sci_mode=False)
print(torch.tensor([1e-6, 123.456]))
torch.set_printoptions(profile="default")
try:
    torch.ones(2, 3) @ torch.ones(2, 3)
except RuntimeError:
    print("the inner sizes must match")
