"""Functions with a backward of their own, and an optimizer of one's own."""

import math

import torch


class Cubic(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale):
        ctx.save_for_backward(x)
        ctx.scale = scale
        return scale * (x**3 - x)

    @staticmethod
    def backward(ctx, grad_output):
        (x,) = ctx.saved_tensors
        return grad_output * ctx.scale * (3 * x**2 - 1), None


class Rectifier(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.clamp(min=0)

    @staticmethod
    def backward(ctx, grad_output):
        grad_input = grad_output.clone()
        grad_input[ctx.saved_tensors[0] < 0] = 0
        return grad_input


class HeavyBall(torch.optim.Optimizer):
    def __init__(self, params, lr):
        super().__init__(params, {"lr": lr})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for p in group["params"]:
                velocity = self.state[p].setdefault("velocity", torch.zeros_like(p))
                p.add_(velocity.mul_(0.5).add_(p.grad), alpha=-group["lr"])


torch.manual_seed(3)
probe = torch.randn(4, dtype=torch.double, requires_grad=True)
print(Rectifier.apply(probe), torch.autograd.gradcheck(Cubic.apply, (probe, 0.5), eps=1e-6))

x = torch.linspace(-math.pi, math.pi, 200)
a, b = (torch.full((), value, requires_grad=True) for value in (1.0, 0.3))
optimizer = HeavyBall([a, b], lr=0.01)
for step in range(100):
    loss = (a * Cubic.apply(b * x, -2.5) - torch.sin(x)).pow(2).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 25 == 0:
        print(step, f"{loss.item():.5f}")
print(f"a = {a.item():.4f}, b = {b.item():.4f}", optimizer)
