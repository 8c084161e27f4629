import io
import math
import os
import pickle
import stat
import subprocess
import sys
from collections import Counter, OrderedDict, defaultdict
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

import tinygrad_edu as tg
from tinygrad_edu import checkpoints, nn

posix_only = pytest.mark.skipif(os.name != "posix", reason="permissions and links are POSIX's")


def saved(value):
    file = io.BytesIO()
    tg.save(value, file)
    return file.getvalue()


def round_trip(value):
    return tg.load(io.BytesIO(saved(value)))


def one_of_each_kind():
    """What each checkpoint_version_*.safetensors holds. Those files are never written again."""
    weight = nn.Parameter(tg.tensor([[1.0, 2.0], [3.0, 4.0]]))
    return {
        "model": OrderedDict(weight=weight, again=weight, tied=weight.detach()),
        "tensors": [tg.tensor(2.5, requires_grad=True), tg.zeros(0, 3), tg.tensor([True])],
        "numpy": (np.arange(3, dtype=np.int16), np.float32(0.5), np.array(1.5)),
        "plain": [None, True, 2**80, -0.0, 0.1, math.inf, -math.inf, math.nan, "가\n", b"\0\xff"],
        (1, "key"): {0: tg.Size([2, 3]), None: tg.float16, 2.5: tg.device("cpu")},
        "counted": [Counter("aab"), {7}],
    }


@pytest.mark.parametrize(
    "read",
    [
        lambda: round_trip(one_of_each_kind()),
        lambda: tg.load(Path(__file__).with_name("checkpoint_version_1.safetensors")),
        lambda: tg.load(Path(__file__).with_name("checkpoint_version_2.safetensors"))[0],
    ],
    ids=["this release", "format version 1", "format version 2"],
)
def test_every_kind_of_value_comes_back(read):
    loaded = read()
    assert repr(loaded) == repr(one_of_each_kind())
    model = loaded["model"]
    assert model["again"] is model["weight"]
    model["tied"].zero_()
    assert not model["weight"].any()


KEYS = st.none() | st.booleans() | st.integers() | st.text() | st.binary()
VALUES = st.recursive(
    KEYS | st.floats() | st.lists(st.integers(0, 9)).map(tg.tensor),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(KEYS, inner),
)


@given(VALUES)
def test_any_nesting_comes_back(value):
    assert repr(round_trip(value)) == repr(value)


@pytest.mark.parametrize("dtype", tg.dtype.known.values())
def test_every_dtype_and_layout(dtype):
    x = tg.arange(12).reshape(3, 4).to(dtype)
    views = [x, x.T, x[::2, 1:], x[1, 1], x[:0], x[0].expand(2, 4), x.numpy()[::-1]]
    assert repr(round_trip(views)) == repr(views)


def test_names_that_would_clash():
    value = {"a.b": tg.tensor(1), "a": {"b": tg.tensor(2)}, "__metadata__": tg.tensor(3)}
    value |= {0: tg.tensor(4), "0": tg.tensor(5), "": tg.tensor(6)}
    assert repr(round_trip(value)) == repr(value)


def test_big_endian_arrays_and_subclasses():
    assert round_trip(np.array([1, 2], ">i4")).tolist() == [1, 2]
    assert repr(round_trip(defaultdict(list, a=[1]))) == "{'a': [1]}"


def test_a_loaded_tensor_can_be_trained():
    w = round_trip(2 * tg.ones(1, requires_grad=True))
    (w * w).backward()
    tg.optim.SGD([w], lr=0.25).step()
    assert w.item() == 1


def test_a_state_dict_is_a_plain_safetensors_file():
    state = nn.Sequential(nn.Linear(2, 3)).state_dict()
    arrays = safetensors.numpy.load(saved(state))
    assert arrays.keys() == {"0.weight", "0.bias"}
    loaded = tg.load(io.BytesIO(safetensors.numpy.save(arrays)))
    assert all(tg.equal(loaded[key], state[key]) for key in state)


def test_resuming_equals_not_stopping(tmp_path):
    def build():
        model = nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 1))
        optimizer = tg.optim.AdamW(model.parameters(), lr=0.1)
        return model, optimizer, tg.optim.lr_scheduler.CosineAnnealingLR(optimizer, 6)

    def train(model, optimizer, schedule):
        for _ in range(3):
            for (x,) in tg.utils.data.DataLoader(rows, 4, shuffle=True):
                optimizer.zero_grad()
                model(x).square().mean().backward()
                optimizer.step()
            schedule.step()
        return [tensor.tolist() for tensor in model.state_dict().values()]

    rows, run = tg.utils.data.TensorDataset(tg.randn(12, 2)), build()
    train(*run)
    tg.save([[part.state_dict() for part in run], tg.get_rng_state()], tmp_path / "run.pt")
    expected, resumed = train(*run), build()
    states, random_state = tg.load(tmp_path / "run.pt", map_location="cpu", weights_only=True)
    for part, state in zip(resumed, states):
        part.load_state_dict(state)
    tg.set_rng_state(random_state)
    assert train(*resumed) == expected


LOOP = []
LOOP.append(LOOP)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (nn.Linear(1, 1), r"the Linear whole.*state_dict\(\)"),
        ({"a": [print]}, r"at \['a', 0\]"),
        (np.array(["cat"]), "tolist"),
        (np.ma.masked_array([1], [True]), "MaskedArray"),
        (LOOP, "contains itself"),
        ("long" * 300, "Put long lists in tensors"),
    ],
    ids=["module", "function", "text array", "masked array", "loop", "too long"],
)
def test_a_refused_save_leaves_the_old_file(tmp_path, monkeypatch, value, message):
    monkeypatch.setattr(checkpoints, "LARGEST_HEADER", 1000)
    tg.save(1, tmp_path / "model")
    with pytest.raises((TypeError, ValueError), match=message):
        tg.save(value, tmp_path / "model")
    assert (tg.load(tmp_path / "model"), os.listdir(tmp_path)) == (1, ["model"])


@pytest.mark.parametrize("error", [OSError("the disk is full"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch, error):
    def fail(descriptor):
        raise error

    tg.save(1, tmp_path / "model")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        tg.save(2, tmp_path / "model")
    assert (tg.load(tmp_path / "model"), os.listdir(tmp_path)) == (1, ["model"])


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_permissions_and_links_are_kept(tmp_path, mode):
    real, link, usual = tmp_path / "real", tmp_path / "link", tmp_path / "usual"
    link.symlink_to(real)
    tg.save(1, link)
    usual.touch()
    assert real.stat().st_mode == usual.stat().st_mode
    real.chmod(mode)
    tg.save(2, link)
    assert (link.is_symlink(), tg.load(real), stat.S_IMODE(real.stat().st_mode)) == (True, 2, mode)


def test_paths_that_cannot_be_saved_to(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"folder .*absent does not exist"):
        tg.save(1, tmp_path / "absent" / "model")
    with pytest.raises(OSError, match=tmp_path.name):
        tg.save(1, tmp_path)
    with pytest.raises(TypeError, match=r"save\(obj, path\)"):
        tg.save(tmp_path / "model", {"w": tg.ones(1)})


def test_a_file_cut_anywhere_is_refused():
    data = saved({"w": tg.ones(3)})
    for length in range(len(data)):
        with pytest.raises(tg.InputError, match="truncated"):
            tg.load(io.BytesIO(data[:length]))


def test_complex_numbers_are_refused():
    with pytest.raises(TypeError, match="complex64"):
        tg.save(np.ones(1, np.complex64), io.BytesIO())


def test_a_pickle_is_refused_unopened(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(tg.InputError, match=r"pickle.*save_file"):
        tg.load(io.BytesIO(pickle.dumps(Trap())), weights_only=False)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("version", "structure", "message"),
    [("3", "1", "version 3.*Upgrade"), ("1", '["eval","1"]', "damaged"), ("1", "[", "damaged")],
)
def test_a_description_that_we_cannot_read(version, structure, message):
    metadata = {"tinygrad_edu.version": version, "tinygrad_edu.structure": structure}
    with pytest.raises(tg.InputError, match=message):
        tg.load(io.BytesIO(safetensors.numpy.save({}, metadata)))


def test_a_state_dict_keeps_its_modules_versions():
    _, state = tg.load(Path(__file__).with_name("checkpoint_version_2.safetensors"))
    assert state._metadata == {"": {"version": 1}, "0": {"version": 1}}


def test_no_flipped_bit_gives_other_contents():
    value = {"epoch": 3, "w": tg.tensor([1.5, 2.5]), "n": tg.tensor([[7]], dtype=tg.int32)}
    data, messages = saved(value), set()
    for bit in range(8 * len(data)):
        damaged = bytearray(data)
        damaged[bit // 8] ^= 1 << bit % 8
        try:
            loaded = tg.load(io.BytesIO(damaged))
        except tg.InputError as error:
            messages.add(str(error))
        else:
            assert repr(loaded) == repr(value), data[bit // 8 - 10 : bit // 8 + 10]
    assert all("damaged" in message or "format version" in message for message in messages)


@pytest.mark.parametrize("change", [{"b": [2]}, {"c": [3]}, {"a": [[1]]}, {}])
def test_entries_changed_by_another_tool_are_refused_but_can_be_read(tmp_path, change):
    path, tied = tmp_path / "w.safetensors", tg.ones(1)
    tg.save({"a": tied, "b": tied}, path)
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata() | {"tool": "another"}
    entries = {"a": [1], "b": [1]} | change
    safetensors.numpy.save_file({key: np.float32(x) for key, x in entries.items()}, path, metadata)
    if change:
        with pytest.raises(tg.InputError, match=r"not as it was saved.*raw=True"):
            tg.load(path)
    assert {key: x.tolist() for key, x in tg.load(path, raw=bool(change)).items()} == entries


def test_bfloat16_loads_as_float32():
    header = b'{"w":{"dtype":"BF16","shape":[],"data_offsets":[0,2]}}'
    w = tg.load(io.BytesIO(len(header).to_bytes(8, "little") + header + b"\xc0\x3f"))["w"]
    assert (w.tolist(), w.dtype) == (1.5, tg.float32)


class Unbuffered(io.RawIOBase):
    def __init__(self, room, when_full=0):
        self.data, self.room, self.when_full = b"", room, when_full

    def write(self, data):
        taken = bytes(data[: min(100, self.room - len(self.data))])
        self.data += taken
        return len(taken) or self.when_full


def test_a_file_that_takes_a_part_at_a_time_gets_it_all():
    tg.save(tg.ones(1000), file := Unbuffered(10_000))
    assert tg.load(io.BytesIO(file.data)).sum() == 1000


@pytest.mark.parametrize("when_full", [0, None])
def test_a_short_write_is_an_error(when_full):
    with pytest.raises(OSError, match="took only 250 of"):
        tg.save(tg.ones(1000), Unbuffered(250, when_full))


def test_the_next_save_clears_the_draft_of_a_killed_one(tmp_path):
    dies = "import os, sys, tinygrad_edu as tg; os.fsync = os._exit; tg.save(1, sys.argv[1])"
    subprocess.run([sys.executable, "-c", dies, tmp_path / "a"], cwd=Path(tg.__file__).parents[1])
    assert len(os.listdir(tmp_path)) == 1
    (tmp_path / ".checkpoint-notes.tmp").touch()
    tg.save(2, tmp_path / "b")
    assert sorted(os.listdir(tmp_path)) == [".checkpoint-notes.tmp", "b"]


@pytest.mark.parametrize(("moment", "drafts_left"), [("fsync", 1), ("replace", 0)])
def test_a_save_under_way_is_not_harmed_by_another(tmp_path, monkeypatch, moment, drafts_left):
    def interrupt(*args):
        monkeypatch.undo()
        tg.save(2, tmp_path / "b")
        assert len(os.listdir(tmp_path)) == 1 + drafts_left
        getattr(os, moment)(*args)

    monkeypatch.setattr(os, moment, interrupt)
    tg.save(1, tmp_path / "a")
    assert {path.name: tg.load(path) for path in tmp_path.iterdir()} == {"a": 1, "b": 2}


def test_each_wrong_file_gets_its_own_fix(tmp_path):
    tg.save(1, unwound := io.BytesIO())
    np.save(tmp_path / "a.npy", [1])
    np.savez(tmp_path / "a.npz", [1])
    (tmp_path / "empty").touch()
    for file, message in [
        (unwound, r"seek\(0\)"),
        (io.StringIO("text"), '"rb"'),
        (tmp_path / "a.npy", r"numpy\.load"),
        (tmp_path / "a.npz", r"numpy\.load"),
        (tmp_path / "empty", r"use an earlier one\.$"),
    ]:
        with pytest.raises((TypeError, tg.InputError), match=message):
            tg.load(file)
