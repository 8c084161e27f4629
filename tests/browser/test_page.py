import pytest

from tests.explanation.networks import AWKWARD_NAMES, awkwardly_named, recurrent, sequential, xor

STEPS_THAT_DO_NOT_FIT = """() => steps.map((_, index) => index).filter(index => {
    show(index);
    const panel = one("main"), view = one("#drawing").getBoundingClientRect();
    const box = one(".node.current").getBoundingClientRect();
    return panel.scrollHeight > panel.clientHeight || panel.scrollWidth > panel.clientWidth
        || box.left < view.left || box.right > view.right
        || box.top < view.top || box.bottom > view.bottom;
})"""
TEXTS_OUTSIDE_THEIR_BOXES = """() => [...document.querySelectorAll(".node text")].filter(text => {
    const inner = text.getBBox(), outer = text.parentNode.firstChild.getBBox();
    return inner.x < outer.x || inner.x + inner.width > outer.x + outer.width;
}).map(text => text.textContent)"""


def state(page):
    """The formula in the panel, and the name of the highlighted node."""
    highlighted = page.locator(".node.current text").first.text_content()
    return page.locator("h1:visible").inner_text(), highlighted


def test_buttons_keys_and_clicks_step_through_both_passes(visit):
    net = xor()
    net.loss.backward()
    page = visit(net.told)
    assert state(page) == ("x", "x") and page.is_disabled("#previous")
    page.click("#next")
    page.keyboard.press("Space")
    page.keyboard.press("ArrowRight")
    assert state(page) == ("h = σ(z1)", "h")
    assert f"{net.h[3, 2].item():.4f}" in page.inner_text(".results:visible")
    page.click("#previous")
    assert state(page)[1] == "z1" and page.locator(".link.current").count() == 2

    page.keyboard.press("End")
    assert page.inner_text("#pass") == "Backward pass" and page.is_disabled("#next")
    assert state(page) == ("∂L/∂w1 = xᵀ ∂L/∂z1", "w1")
    page.keyboard.press("ArrowLeft")
    assert state(page)[1] == "z1" and page.locator(".link.current").count() == 1
    page.locator(".node.parameter", has_text="w2").click()
    assert f"{net.w2.grad[0, 0].item():.4f}" in page.inner_text(".results:visible")


@pytest.mark.parametrize("size", [(1280, 720), (1920, 1080)])
@pytest.mark.parametrize("make", [lambda: xor().told, sequential, lambda: recurrent(40)])
def test_every_step_fits_a_slide(visit, make, size):
    assert visit(make(), *size).evaluate(STEPS_THAT_DO_NOT_FIT) == []


@pytest.mark.parametrize("suffix", ["html", "svg"])
def test_names_stay_text_and_fit_their_boxes(visit, suffix):
    page = visit(awkwardly_named(), suffix=suffix)
    texts = "\n".join(page.locator(".node text").all_text_contents())
    assert all(name in texts for name in AWKWARD_NAMES)
    assert page.locator("img, b").count() == 0
    assert page.evaluate(TEXTS_OUTSIDE_THEIR_BOXES) == []
