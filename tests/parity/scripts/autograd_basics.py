"""A first look at the graph, at gradients, and at turning them off."""

import torch
import torch.nn.functional as F
from torch.autograd import Variable, grad

torch.manual_seed(0)
x = Variable(torch.ones(2, 2), requires_grad=True)
y = x + 2
z = y * y * 3
out = z.mean()
print(x, y, z, out, x.grad_fn, x.is_leaf, y.is_leaf, sep="\n")
y.retain_grad()
out.backward()
print(x.grad, y.grad, x.grad.data.zero_())

node = out.grad_fn
while node is not None:
    print(type(node).__name__, len(node.next_functions))
    node = node.next_functions[0][0] if node.next_functions else None

w, b = torch.randn(5, 3, requires_grad=True), torch.randn(3, requires_grad=True)
logits = torch.matmul(torch.ones(5), w) + b
loss = F.binary_cross_entropy_with_logits(logits, torch.zeros(3))
print(logits, loss, grad(loss, b, retain_graph=True))
loss.backward()
print(w.grad, b.grad)
with torch.no_grad():
    print((b * 2).requires_grad, b.detach(), torch.is_grad_enabled())
with torch.inference_mode():
    print(b.sum())
for result in (b[0], b[1:], w.T, b.view(3, 1), b.exp(), b / 2, 1 - b, b**2, b.relu(), b.max()):
    print(result)
print(torch.cat([b, b]), b.softmax(0), b.norm(), b.clone(), b.double(), b.sigmoid().log())
print(torch.linalg.vector_norm(w, 1, dim=0), torch.linalg.norm(w))

v = torch.randn(3, requires_grad=True)
doubled = v * 2
while doubled.data.norm() < 1000:
    doubled = doubled * 2
handle = v.register_hook(lambda gradient: print("hook:", gradient))
doubled.backward(torch.FloatTensor([0.1, 1.0, 0.0001]))
handle.remove()
print(doubled, v.grad)

t = torch.tensor(2.0, requires_grad=True)
(first,) = grad(t**3 + torch.sin(t), t, create_graph=True)
print(first, grad(first, t))
point = torch.tensor([1.0, 2.0])
print(torch.autograd.functional.jacobian(lambda p: p * p.sum(), point))
print(torch.autograd.functional.hessian(lambda p: (p**3).sum(), point))
print(torch.func.grad(torch.tanh)(torch.tensor(0.5)))
