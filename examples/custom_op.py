"""Write an op, get its rule wrong, read the report, and fix it.

The op is swish, f(x) = x · σ(x).
"""

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.autograd import GradcheckError, gradgradcheck


@tg.op
def swish(x):
    return x / (1 + np.exp(-x))


# A first try, by the product rule: f′ = σ + x σ′. But σ′ is σ (1 − σ), and not 1 − σ.
@swish.grad("x")
def first_try(grad, x):
    s = tg.sigmoid(x)
    return grad * (s + x * (1 - s))


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden = nn.Linear(2, 8)
        self.output = nn.Linear(8, 1)

    def forward(self, x):
        return self.output(swish(self.hidden(x)))


tg.manual_seed(0)
model = Network()
x = tg.tensor([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])

# backward() would run without complaint. Only a comparison with finite differences shows the fault.
try:
    tg.gradcheck(model, x)
except GradcheckError as error:
    print(f"With the first rule:\n\n{error}\n")


@swish.grad("x")
def corrected(grad, x):
    s = tg.sigmoid(x)
    return grad * (s + x * s * (1 - s))


print("With the corrected rule:\n")
print("  gradcheck passes:", tg.gradcheck(model, x))
print("  gradgradcheck passes:", gradgradcheck(model, x))  # the same rule serves every order
