"""The XOR network's graph, the page that steps through it, and a picture of that page."""

import shutil
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import tinygrad_edu as tg

HERE = Path(__file__).parent

np.random.seed(0)
x = tg.tensor([[1.0, 0, 0], [1, 0, 1], [1, 1, 0], [1, 1, 1]])
t = tg.tensor([[0.0], [1], [1], [0]])
w1 = tg.tensor(2 * np.random.rand(3, 3) - 1, dtype=tg.float32, requires_grad=True)
w2 = tg.tensor(2 * np.random.rand(3, 1) - 1, dtype=tg.float32, requires_grad=True)

h = tg.sigmoid(x @ w1)
y = tg.sigmoid(h @ w2)
L = ((y - t) ** 2).sum() / 2

explanation = tg.explain(L)
explanation.save(HERE / "xor-graph.svg")
explanation.save(HERE / "xor-page.html")

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1120, "height": 560}, device_scale_factor=1.5)
    page.goto((HERE / "xor-page.html").resolve().as_uri() + "#backward-9")
    page.screenshot(path=HERE / "xor-page.png", animations="disabled")
