"""The formulas read as a teacher would write them. test_source.py shows that they are true."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.engine import history
from tinygrad_edu.explanation.derivation import Derivation
from tinygrad_edu.explanation.formulas import formulas, forward_text, rule_text
from tinygrad_edu.explanation.graph import Graph
from tinygrad_edu.explanation.notation import Latex

F = nn.functional
LESSON = [
    "δ_y = (y − t) ⊙ y ⊙ (1 − y)",
    "∂L/∂w2 = hᵀ δ_y",
    "δ_h = (δ_y w2ᵀ) ⊙ h ⊙ (1 − h)",
    "∂L/∂w1 = xᵀ δ_h",
]
FLOOR = "Not shown: a tiny floor under a divisor, which acts only at saturation."


def weights(*shape):
    return tg.randn(shape, requires_grad=True)


def lines(explanation):
    return explanation.formulas().splitlines()


def two_layers(loss_of, backward=False):
    x, t, w1, w2 = tg.rand(4, 3), tg.rand(4, 1), weights(3, 3), weights(3, 1)
    h = tg.sigmoid(x @ w1)
    y = tg.sigmoid(h @ w2)
    loss = loss_of(y, t)
    if backward:
        loss.backward()
    return tg.explain(loss)


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize(
    "loss_of",
    [
        lambda y, t: ((y - t) ** 2).sum() / 2,
        lambda y, t: 0.5 * ((t - y) ** 2).sum(),
        lambda y, t: ((y - t) * (y - t) / 2).sum(),
        lambda y, t: 2 * F.mse_loss(y, t),
    ],
)
def test_the_backpropagation_lesson(loss_of, backward):
    assert lines(two_layers(loss_of, backward)) == LESSON


def test_the_lesson_in_latex():
    assert two_layers(lambda y, t: ((y - t) ** 2).sum() / 2).latex().splitlines() == [
        r"\begin{aligned}",
        r"\delta_{y} &= (y - t) \odot y \odot (1 - y) \\",
        r"\frac{\partial L}{\partial w_{2}} &= {h}^\top \, \delta_{y} \\",
        r"\delta_{h} &= (\delta_{y} \, {w_{2}}^\top) \odot h \odot (1 - h) \\",
        r"\frac{\partial L}{\partial w_{1}} &= {x}^\top \, \delta_{h}",
        r"\end{aligned}",
    ]


def test_binary_cross_entropy_cancels_the_sigmoids_slope():
    by_hand = two_layers(lambda y, t: -(t * y.log() + (1 - t) * (1 - y).log()).sum(), True)
    assert lines(by_hand) == ["δ_y = y − t", *LESSON[1:]]
    assert lines(two_layers(F.binary_cross_entropy)) == ["δ_y = (y − t) / 4", *LESSON[1:], FLOOR]


def test_the_delta_rule():
    x, t, w, b = tg.rand(4, 2), tg.rand(4), weights(2), weights()
    y = x @ w + b
    E = ((t - y) ** 2).sum() / 2
    assert lines(tg.explain(E)) == ["δ_y = y − t", "∂E/∂b = Σ δ_y", "∂E/∂w = xᵀ δ_y"]


def test_multinomial_cross_entropy_by_hand():
    x, Y, W = tg.rand(4, 2), tg.rand(4, 3), weights(2, 3)
    H = tg.softmax(x @ W, 1)
    assert lines(tg.explain(-(Y * H.log()).sum())) == [
        "δ_H = H ⊙ (Σ_columns Y) − Y",
        "∂L/∂W = xᵀ δ_H",
    ]


def test_a_sequential_defines_the_values_that_have_no_name():
    net = nn.Sequential(nn.Linear(2, 4), nn.ReLU(), nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 3))
    x, labels = tg.rand(5, 2), tg.tensor([0, 1, 2, 1, 0])
    assert lines(tg.explain(F.cross_entropy(net(x), labels))) == [
        "a1 = relu(x net[0].weightᵀ + net[0].bias)",
        "a2 = tanh(a1 net[2].weightᵀ + net[2].bias)",
        "z3 = a2 net[4].weightᵀ + net[4].bias",
        "δ_z3 = (softmax(z3, 1) − one_hot(labels, 3)) / 5",
        "∂L/∂net[4].weight = δ_z3ᵀ a2",
        "∂L/∂net[4].bias = Σ_rows δ_z3",
        "δ_a2 = (δ_z3 net[4].weight) ⊙ (1 − a2²)",
        "∂L/∂net[2].weight = δ_a2ᵀ a1",
        "∂L/∂net[2].bias = Σ_rows δ_a2",
        "δ_a1 = (δ_a2 net[2].weight) ⊙ [a1 > 0]",
        "∂L/∂net[0].weight = δ_a1ᵀ x",
        "∂L/∂net[0].bias = Σ_rows δ_a1",
    ]


def test_log_softmax_and_nll_loss_read_as_a_cross_entropy():
    z, labels = weights(4, 3), tg.tensor([0, 1, 2, 1])
    loss = F.nll_loss(F.log_softmax(z, 1), labels)
    assert lines(tg.explain(loss))[-1] == "∂L/∂z = (softmax(z, 1) − one_hot(labels, 3)) / 4"


def test_a_recurrent_cell_reads_as_two_linear_layers():
    x, h, cell = tg.rand(4, 2), tg.rand(4, 3), nn.RNNCell(2, 3)
    names = dict(zip("WUbc", cell.parameters()))
    assert lines(tg.explain(cell(x, h).sum(), names))[:3] == [
        "a1 = tanh(x Wᵀ + b + h Uᵀ + c)",
        "δ_a1 = 1 − a1²",
        "∂L/∂W = δ_a1ᵀ x",
    ]


def test_fused_ops_show_their_operands_and_the_window():
    x, w, c = tg.rand(1, 1, 6, 6), weights(1, 1, 3, 3), tg.rand(1, 1, 3, 2)
    z = F.conv2d(x, w, padding=1)
    explanation = tg.explain((F.max_pool2d(z, (2, 3)) * c).sum())
    assert "z = convolution(x, w, kernel=3, padding=1) " in explanation.steps()
    assert lines(explanation) == [
        "δ_z = max_pool_backward(c, z, kernel=(2, 3), stride=(2, 3))",
        "∂L/∂w = convolution_backward(δ_z, x, kernel=3, padding=1)",
    ]


def test_the_rules_of_a_normalization_are_named_steps():
    x, w, c = weights(2, 3), weights(3), tg.rand(2, 3)
    assert lines(tg.explain((F.layer_norm(x, (3,), w) * c).sum())) == [
        "∂L/∂x = layer_norm_backward(c, x, w)",
        "∂L/∂w = layer_norm_backward_weight(c, x)",
    ]


def test_column_vectors_give_outer_products():
    x, t, W = tg.rand(2), tg.rand(3), weights(3, 2)
    y = W @ x
    assert lines(tg.explain(((y - t) ** 2).sum() / 2)) == ["δ_y = y − t", "∂L/∂W = δ_y xᵀ"]


def test_a_square_is_a_superscript_however_it_arose():
    w = weights(2)
    assert lines(tg.explain((w**3).sum())) == ["∂L/∂w = 3 w²"]


def test_brackets_keep_the_meaning():
    a, b, c, w = tg.rand(2), tg.rand(2), tg.rand(2), weights(2)
    assert lines(tg.explain((c / (a - w)).sum())) == ["∂L/∂w = c / (a − w) / (a − w)"]
    assert lines(tg.explain((w * a - (w * b + w * c)).sum())) == ["∂L/∂w = a − (c + b)"]
    assert lines(tg.explain((a * (w * c / b)).sum())) == ["∂L/∂w = (a / b) ⊙ c"]
    assert lines(tg.explain((w.abs() ** 3).sum())) == ["∂L/∂w = 3 |w|² ⊙ sign(w)"]


@tg.op
def softplus(x):
    return np.logaddexp(0, x)


@softplus.grad("x")
def _(grad, x):
    return grad * tg.sigmoid(x)


@tg.op
def ranked(x):
    return np.array(sorted(x))


@ranked.grad("x")
def _(grad, x):
    return grad[np.argsort(np.argsort(x.tolist()))]


class Double(tg.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return 2 * x

    @staticmethod
    def backward(ctx, grad):
        return 2 * grad


def test_a_users_rule_is_maths_or_else_one_named_step():
    w, c = weights(3), tg.rand(3)
    assert lines(tg.explain((softplus(w) * c).sum())) == ["∂L/∂w = c ⊙ σ(w)"]
    assert lines(tg.explain((ranked(w) * c).sum())) == ["∂L/∂w = ranked_backward(c, w)"]
    assert lines(tg.explain((Double.apply(w) * c).sum())) == ["∂L/∂w = Double_backward(c, w)"]


def test_steps_that_only_look_alike_are_not_taken_together():
    class Scale(tg.autograd.Function):
        @staticmethod
        def forward(ctx, x, factor):
            ctx.factor = factor
            return factor * x

        @staticmethod
        def backward(ctx, grad):
            return ctx.factor * grad, None

    w, c = weights(3), tg.rand(3)
    assert lines(tg.explain(((Scale.apply(w, 2) + Scale.apply(w, 3)) * c).sum())) == [
        "∂L/∂w = Scale_backward(c, w, 3) + Scale_backward(c, w, 2)"
    ]


def test_two_calls_of_a_users_op_may_differ():
    @tg.op
    def noisy(x):
        return x + np.random.rand(*x.shape)

    noisy.grad("x")(lambda grad: grad)
    w = weights(3)
    a, b = noisy(w), noisy(w)
    assert lines(tg.explain((a * b).sum())) == ["∂L/∂w = a + b"]


def test_a_rule_from_scipy_shows_by_name():
    special = pytest.importorskip("scipy.special")

    @tg.op
    def log_gamma(x):
        return special.gammaln(x)

    log_gamma.grad("x")(lambda grad, x: grad * special.psi(x))
    w = weights(3)
    assert lines(tg.explain(log_gamma(w).sum())) == ["∂L/∂w = psi(w)"]


def test_a_hook_is_mentioned():
    w = weights()
    w.register_hook(lambda grad: -grad)
    assert lines(tg.explain(3 * w)) == [
        "∂L/∂w = 3",
        "Not shown: a hook can change the gradient of 'w'.",
    ]


def test_later_changes_do_not_reach_an_explanation():
    t, y = tg.rand(2), weights(2)
    explanation = tg.explain((t * y + (1 - t) * y.exp()).sum())
    t.zero_()
    y.register_hook(print)
    assert lines(explanation) == ["∂L/∂y = (1 − t) ⊙ exp(y) + t"]


def test_one_node_alone():
    x, w = weights(4, 3), weights(3, 2)
    z = x @ w
    h = z.sigmoid()
    loss = h.mean()
    loss.backward()
    names = {t._node: name for t, name in zip([x, w, z, h, loss], ["x", "w", "z", "h", "L"])}
    assert [forward_text(t._node, names) for t in (z, h, loss)] == ["x w", "σ(z)", "mean(h)"]
    assert rule_text(h._node, 0, names, "L", False) == "∂L/∂h ⊙ h ⊙ (1 − h)"
    assert rule_text(z._node, 1, names, "L", False) == "xᵀ ∂L/∂z"


def test_one_rule_includes_the_sum_over_a_broadcast():
    x, w, b = tg.rand(4, 3), weights(2, 3), weights(2)
    z = F.linear(x, w, b)
    loss = z.sum()
    names = {t._node: name for t, name in zip([x, w, b, z, loss], "xwbzL")}
    assert rule_text(z._node, 1, names, "L", False) == "(∂L/∂z)ᵀ x"
    assert rule_text(z._node, 2, names, "L", False) == "Σ_rows ∂L/∂z"


def test_output_grows_in_step_with_the_graph():
    def length(steps):
        h = w = weights(2)
        for _ in range(steps):
            h = (h * h + w).sin() / (h + 2)  # written out, each step would triple the text
        return len(tg.explain(h.sum()).formulas())

    assert 1.8 < length(400) / length(200) < 2.2


@pytest.mark.parametrize(
    ("name", "plain", "latex"),
    [
        ("fc1.weight", "fc1.weight", r"\text{fc1.weight}"),
        ("y_hat", "y_hat", r"\hat{y}"),
        ("가중치", "가중치", r"\text{가중치}"),
        ("a\nb", r"a\nb", r"\text{a\textbackslash{}nb}"),
        (r"}\end{x}$%s", r"}\end{x}$%s", r"\text{\}\textbackslash{}end\{x\}\$\%s}"),
        ("{loss}_^", "{loss}_^", r"\text{\{loss\}\_\textasciicircum{}}"),
    ],
)
def test_names_stay_text(name, plain, latex):
    w = weights()
    loss = w.sin()
    names = dict(zip(history([loss._node]), [name, "L"]))
    derivation = Derivation(Graph(loss), names, set(names))
    assert formulas(derivation) == f"∂L/∂{plain} = cos({plain})"
    assert rf"{{\partial {latex}}} &= \text{{cos}}({latex})" in formulas(derivation, Latex)
