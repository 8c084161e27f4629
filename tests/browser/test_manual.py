"""The built manual, served from a subfolder by a server that knows few types of file."""

import http.server
import os
import re
import subprocess
import sys
import threading
from functools import partial

import pytest
from playwright.sync_api import expect

import tinygrad_edu as tg
from tests.scripts import ROOT
from tests.test_docs import matches

DESKTOP, PHONE = 1280, 390
DOCS = ROOT / "docs"
PAGES = [page.relative_to(DOCS).with_suffix("").as_posix() for page in sorted(DOCS.rglob("*.md"))]
WITH_CODE = [name for name in PAGES if "```python" in (DOCS / f"{name}.md").read_text("utf-8")]
expect.set_options(timeout=30_000)


class PlainServer(http.server.SimpleHTTPRequestHandler):
    def guess_type(self, path):
        known = str(path).endswith((".html", ".css", ".js", ".svg", ".png"))
        return super().guess_type(path) if known else "application/octet-stream"

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served") / "our class"
    build = [sys.executable, "-m", "mkdocs", "build", "--quiet", "--site-dir", folder]
    subprocess.run(build, cwd=ROOT, env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True)
    return folder


@pytest.fixture(scope="module")
def address(site):
    handler = partial(PlainServer, directory=site.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/our%20class/"
        server.shutdown()


@pytest.fixture
def read(browser, site, address):
    """Open a page. A script error, a dialog or a request to anywhere else fails the test."""
    context = browser.new_context()
    page, surprises = context.new_page(), []
    page.requested = []
    context.on("request", lambda request: page.requested.append(request.url))
    page.on("pageerror", lambda error: surprises.append(error))
    page.on("dialog", lambda dialog: (surprises.append(dialog), dialog.dismiss()))

    def open_page(name, width=DESKTOP, base=address):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(f"{base}{name}.html")
        return page

    yield open_page
    context.close()
    assert not surprises
    ours = (address, site.as_uri(), "blob:", "data:")
    assert [url for url in page.requested if not url.startswith(ours)] == []


def block_with(page, text):
    """The first block whose original code has this text. It stays the same block after an edit."""
    codes = page.locator(".runnable .copy").evaluate_all(
        "all => all.map(b => b.dataset.clipboardText)"
    )
    return page.locator(".runnable").nth([text in code for code in codes].index(True))


def write(block, code):
    block.locator(".cm-content").click()
    block.page.keyboard.press("ControlOrMeta+a")
    block.page.keyboard.insert_text(code)


def press(block, button):
    """Press a button, wait for the end of the run, and return what the block shows."""
    block.get_by_role("button", name=button, exact=True).click()
    expect(block).not_to_have_attribute("data-state", "running")
    return block.locator(".output").inner_text()


def run(block, code, button="Run"):
    write(block, code)
    return press(block, button)


@pytest.mark.parametrize("name", WITH_CODE)
def test_every_block_runs_and_prints_what_the_page_shows(read, name):
    page = read(name)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    blocks = page.locator(".runnable").all()
    assert blocks
    for number, block in enumerate(blocks, 1):
        shown = press(block, "Run")
        assert block.get_attribute("data-state") == "done", f"Block {number}: {shown}"
        expected = block.locator("xpath=following-sibling::*[1][contains(@class, 'language-text')]")
        if expected.count():
            printed = "".join(block.locator(".printed").all_text_contents())
            assert matches(expected.text_content(), printed), f"Block {number}: {printed}"


def test_an_exercise_is_marked_after_the_blocks_above_have_run(read):
    page = read("lessons/perceptron", PHONE)
    assert not [url for url in page.requested if re.search(r"/worker\.js|\.wasm|\.zip", url)]
    block = block_with(page, "def gentle_error")
    start = block.locator(".copy").get_attribute("data-clipboard-text")
    rule = "\ndef gentle_error_backward(w, x, y):\n    return {}x.T @ np.tanh(y - x @ w)"
    assert "It has the wrong sign" in run(block, start + rule.format(""), "Check")
    expect(block.get_by_role("status")).to_have_text("✗ Not yet")
    run(block, start + rule.format("-"), "Check")
    expect(block.get_by_role("status")).to_have_text("✓ Correct")

    page.reload()
    expect(block.locator(".cm-content")).to_contain_text("-x.T @ np.tanh")
    press(block, "Reset")
    page.reload()
    assert block.locator(".copy").get_attribute("data-clipboard-text") == start


def test_a_stage_of_lesson_5_is_marked_with_a_hint(read):
    page = read("lessons/engine")
    exercise, solution = block_with(page, "def subtract"), block_with(page, "stages=1")
    answer = solution.locator(".copy").get_attribute("data-clipboard-text").partition("assert")[0]
    assert "subtract is still to be written" in press(exercise, "Check")
    assert "sign is wrong" in run(exercise, answer.replace("-grad", "grad"), "Check")
    expect(exercise.get_by_role("status")).to_have_text("✗ Not yet")
    run(exercise, answer, "Check")
    expect(exercise.get_by_role("status")).to_have_text("✓ Correct")


def test_output_errors_and_stopping(read, address):
    page = read("lessons/xor")
    first, second = page.locator(".runnable").all()[:2]
    write(first, "import tinygrad_edu as tg\nn = 1")
    assert run(second, "n += 1\nn").strip() == "2"
    assert press(second, "Run").strip() == "3"
    write(first, "import tinygrad_edu as tg\nn = 10")
    assert press(second, "Run").strip() == "11"

    markup = "<img src=x onerror=alert(1)>"
    assert run(second, f"print({markup!r})\nraise ValueError({markup!r})").count(markup) == 3
    shown = run(second, "a = tg.ones(2, 3)\nb = a @ a\nprint(b)")
    assert '"<block 2>", line 2' in shown
    assert "site-packages" not in shown
    expect(second.locator(".blamed")).to_have_text("b = a @ a")
    assert "SyntaxError" in run(second, "a = 1\nb = 2\nif a")
    expect(second.locator(".blamed")).to_have_text("if a")
    for code, message in {
        "import matplotlib.pyplot as plt": "no Matplotlib",
        "class A:\n    def __call__(self): self()\nA()()": "line 2, in __call__",
        "input()": "input() does not work",
        f"import urllib.request as r; r.urlopen({address!r})": "cannot download",
    }.items():
        assert message in run(second, code)
    run(second, "y = x = tg.ones(1).requires_grad_()\nfor _ in range(20_000): y = y * x")
    assert run(second, "del y\nprint('freed')").strip() == "freed"

    run(second, "tg.save({'w': tg.arange(3.0), 'on': tg.tensor(True)}, 'mine.pt')")
    with page.expect_download() as download:
        second.get_by_text("Download mine.pt").click()
    assert repr(tg.load(download.value.path())) == "{'w': tensor([0., 1., 2.]), 'on': tensor(True)}"

    for loop in ["print('begun')\nwhile True: pass", "while True: print('begun')"]:
        write(second, loop)
        second.get_by_role("button", name="Run").click()
        expect(second.locator(".output")).to_contain_text("begun")
        press(second, "Stop")
        expect(second.get_by_role("status")).to_have_text("Stopped.")
    assert run(second, "n").strip() == "10"


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_the_playground_explains_a_pytorch_script(read, width):
    block = read("playground", width).locator(".runnable")
    script = "import torch\nw = torch.ones(2, requires_grad=True)\nL = w.sin().sum()\n"
    script += "from safetensors.torch import load_file, save_file\n"
    script += "save_file({'w': w.detach()}, 'w.st')\nprint(load_file('w.st'))\n"
    shown = run(block, script + "torch.explain(L)\nif __name__ == '__main__': print(type(w))")
    assert "cos(w)" in shown
    assert "{'w': tensor([1., 1.])}" in shown
    assert "<class 'torch.Tensor'>" in shown
    expect(block.frame_locator("iframe").locator(".node").first).to_be_visible()
    assert "NameError" in run(block, "w")


def test_a_failed_download_can_be_tried_again(read):
    page = read("index")
    page.context.route("**/*.wasm", lambda route: route.abort(), times=1)
    block = page.locator(".runnable").first
    assert "Could not load" in press(block, "Run")
    assert "tensor(" in press(block, "Run")


def test_nothing_is_cut_off_on_a_phone(read):
    for name in PAGES:
        page = read(name, PHONE)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        too_wide = page.locator("html, div.arithmatex").evaluate_all(
            "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.textContent)"
        )
        assert [text[:60] for text in too_wide] == [], name
        for picture in page.locator("article img[src*='lesson-']").all():
            assert picture.evaluate("picture => picture.currentSrc").endswith("-narrow.png")


def test_from_disk_search_works_and_run_says_what_it_needs(read, site):
    page = read("index", base=f"{site.as_uri()}/")
    assert "http.server" in press(page.locator(".runnable").first, "Run")
    page.get_by_role("textbox", name="Search").press_sequentially("perceptron", delay=50)
    expect(page.locator(".md-search-result__link").first).to_contain_text("perceptron")
