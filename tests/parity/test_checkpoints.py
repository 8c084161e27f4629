"""Weights move to and from PyTorch through safetensors."""

import numpy as np
import pytest
import safetensors.torch
import torch

import tinygrad_edu as tg


def network(library, seed):
    library.manual_seed(seed)
    nn = library.nn
    layers = [nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(8, 3), nn.ReLU()]
    model = nn.Sequential(*layers, nn.Linear(3, 3), nn.Linear(3, 3))
    model[6].weight = model[5].weight
    model(library.randn(5, 1, 4, 4))  # so that the running statistics are its own
    return model.eval()


def assert_same_outputs(ours, theirs):
    x = np.random.default_rng(0).normal(size=(4, 1, 4, 4)).astype(np.float32)
    expected = theirs(torch.tensor(x)).detach().numpy()
    np.testing.assert_allclose(ours(tg.tensor(x)).detach().numpy(), expected, atol=1e-6)


def test_to_pytorch(tmp_path):
    ours, theirs = network(tg, 0), network(torch, 1)
    tg.save(ours.state_dict(), tmp_path / "model.pt")
    theirs.load_state_dict(safetensors.torch.load_file(tmp_path / "model.pt"))
    assert_same_outputs(ours, theirs)


def test_from_pytorch(tmp_path):
    ours, theirs = network(tg, 0), network(torch, 1)
    state = {key: value.clone() for key, value in theirs.state_dict().items()}
    safetensors.torch.save_file(state, tmp_path / "model")
    ours.load_state_dict(tg.load(tmp_path / "model"))
    assert_same_outputs(ours, theirs)


@pytest.mark.parametrize("zipped", [True, False])
def test_pytorchs_own_files_get_the_way_forward(tmp_path, zipped):
    torch.save({"w": torch.ones(1)}, tmp_path / "w.pt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(tg.InputError, match=r"w\.pt is a pickle.*safetensors\.torch\.save_file"):
        tg.load(tmp_path / "w.pt")


def test_every_bfloat16_number_loads_as_its_float32(tmp_path):
    every = torch.arange(-(2**15), 2**15).to(torch.int16).view(torch.bfloat16)
    safetensors.torch.save_file({"w": every}, tmp_path / "w")
    loaded = tg.load(tmp_path / "w")["w"].numpy()
    np.testing.assert_array_equal(loaded, every.float().numpy(), strict=True)


@pytest.mark.parametrize(
    ("dtype", "message"), [(torch.float8_e4m3fn, r"float\(\)"), (torch.complex64, "imaginary")]
)
def test_dtypes_that_we_lack(tmp_path, dtype, message):
    safetensors.torch.save_file({"w": torch.ones(1).to(dtype)}, tmp_path / "w")
    with pytest.raises(tg.InputError, match=message):
        tg.load(tmp_path / "w")
