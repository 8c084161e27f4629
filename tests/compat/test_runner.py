"""Standing in for torch changes the whole process, so each test starts one."""

import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def python(tmp_path):
    def run(*arguments, script=""):
        (tmp_path / "course").mkdir(exist_ok=True)
        (tmp_path / "course" / "lesson.py").write_text(textwrap.dedent(script), "utf-8")
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.fixture
def lesson(python):
    return lambda script, *arguments: python(
        "-m", "tinygrad_edu", "course/lesson.py", *arguments, script=script
    )


def assert_prints(result, text):
    assert (result.stderr, result.stdout) == ("", text)


def test_arguments_neighbours_and_exit_status(lesson, tmp_path):
    (tmp_path / "course").mkdir()
    (tmp_path / "course" / "helpers.py").write_text("from torch import nn")
    script = """
        import pickle, sys, helpers
        class Net(helpers.nn.Module): pass
        print(__name__, sys.argv, pickle.loads(pickle.dumps(Net())))
        sys.exit(7)
    """
    result = lesson(script, "--help", "a b")
    assert_prints(result, "__main__ ['course/lesson.py', '--help', 'a b'] Net()\n")
    assert result.returncode == 7


def test_every_spelling_gives_the_same_modules(lesson):
    script = """
        import importlib.metadata, importlib.util
        import torch, torch.nn.functional as F, torch.backends.cudnn as cudnn, torch.linalg
        import tinygrad_edu as tg
        from torch.nn.modules.module import Module
        from torch.nn.parameter import Parameter
        from torch.optim.lr_scheduler import StepLR
        from torch.utils.data.dataloader import DataLoader
        from torch.utils.data.sampler import Sampler
        assert torch is tg and F is tg.nn.functional and cudnn is tg.backends.cudnn
        assert Module is tg.nn.Module and Parameter is tg.nn.Parameter
        assert StepLR is tg.optim.lr_scheduler.StepLR and DataLoader is tg.utils.data.DataLoader
        assert F.__spec__.name == "tinygrad_edu.nn.functional"
        assert "2.9" < torch.__version__ < (3, 0) and torch.__version__ >= "2.13"
        assert importlib.metadata.version("torch") == torch.__version__
        for name in "torch", "torch.optim", "torch.cuda", "torch.distributed", "torchvision":
            print(importlib.util.find_spec(name) is not None, end=" ")
    """
    assert_prints(lesson(script), "True True True False False ")


def test_what_is_missing_is_named(lesson):
    script = """
        for line in [
            "import torch.distributions.normal", "from torchvision import datasets",
            "import torch; torch.svd", "from torch.nn import LazyLinear",
        ]:
            try:
                exec(line)
            except (ImportError, AttributeError) as error:
                print(type(error).__name__, error)
    """
    lines = lesson(script).stdout.splitlines()
    assert lines[0].startswith("ModuleNotFoundError tinygrad_edu lacks torch.distributions.")
    assert lines[1].startswith("ModuleNotFoundError tinygrad_edu lacks torchvision")
    assert lines[2].startswith("AttributeError tinygrad_edu lacks torch.svd.")
    assert lines[3].startswith("ImportError cannot import name 'LazyLinear' from 'tinygrad_edu.nn'")


@pytest.mark.parametrize(
    "script", ["def f():\n    1 / 0\nf()", "x = (", "import json; json.loads('')"]
)
def test_a_traceback_is_pythons_own(python, lesson, script):
    ours, plain = lesson(script), python("course/lesson.py", script=script)
    assert (ours.returncode, ours.stderr) == (1, plain.stderr)


@pytest.mark.parametrize(
    ("arguments", "message"), [([], "usage"), (["no.py"], "cannot open no.py")]
)
def test_no_script(python, arguments, message):
    result = python("-m", "tinygrad_edu", *arguments)
    assert result.returncode == 2
    assert message in result.stderr


@pytest.mark.parametrize("script", ["import torch; torch.svd", "import torchvision"])
def test_a_missing_name_shows_only_the_scripts_line(lesson, script):
    assert lesson(script).stderr.count('File "') == 1


def test_types_print_as_pytorchs_but_pickle_as_ours(python, lesson):
    script = """
        import copy, pathlib, pickle, torch
        x = torch.ones(1)
        values = copy.deepcopy([x, torch.nn.Parameter(x), x.shape, x.dtype])
        print(*map(type, values))
        pathlib.Path("values").write_bytes(pickle.dumps(values))
    """
    names = ["Tensor", "nn.parameter.Parameter", "Size", "dtype"]
    assert_prints(lesson(script), " ".join(f"<class 'torch.{name}'>" for name in names) + "\n")
    script = """
        import pathlib, pickle
        print({type(x).__module__[:12] for x in pickle.loads(pathlib.Path("values").read_bytes())})
    """
    assert_prints(python("course/lesson.py", script=script), "{'tinygrad_edu'}\n")


def test_scientific_libraries_work_beside_it(lesson):
    script = """
        import torch
        import matplotlib.pyplot as plt, scipy.special, scipy.stats
        from sklearn.metrics import accuracy_score
        from sklearn.model_selection import train_test_split
        x, y = torch.arange(8.0), torch.arange(8) % 2
        (line,) = plt.plot(x, x * x)
        plt.scatter(x, x, c=y), plt.imshow(x.view(2, 4)), plt.hist(x), plt.bar(x, y)
        plt.savefig("plot.png")
        train, test = train_test_split(x, test_size=2, random_state=0)
        print(line.get_xydata()[3], accuracy_score(y, y), test, scipy.stats.rankdata(x)[0])
        print(scipy.special.expit(x[:1]), scipy.special.softmax(x).argmax())
    """
    assert_prints(lesson(script), "[3. 9.] 1.0 tensor([6., 2.]) 1.0\ntensor([0.5000]) 7\n")


def test_the_notebook_extension_and_only_that_aliases_torch(python):
    script = """
        import sys, tinygrad_edu
        from IPython.core.interactiveshell import InteractiveShell
        print("torch" in sys.modules)
        shell = InteractiveShell.instance(ipython_dir=".")
        shell.run_cell("%load_ext tinygrad_edu")
        shell.run_cell("%reload_ext tinygrad_edu")
        shell.run_cell("import torch.nn as nn; print(nn.__name__)")
    """
    assert_prints(python("course/lesson.py", script=script), "False\ntinygrad_edu.nn\n")
