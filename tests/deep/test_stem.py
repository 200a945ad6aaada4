"""The extension's passes through the first two layers, against PyTorch's."""

import copy
import os
import subprocess
import sys

import numpy as np
import pytest

import bayes_ucbvi as bu

torch = pytest.importorskip("torch")
deep = pytest.importorskip("bayes_ucbvi.deep")


@pytest.mark.parametrize(
    ("shape", "stack", "width", "lit"),
    [
        ((10, 10, 4), 1, 128, 0.1),
        ((5, 7, 3), 1, 144, 1),
        ((2, 3, 3), 1, 16, 0.5),
        ((6, 4, 1), 2, 48, 0.3),
        ((4, 4, 2), 1, 32, 0),
    ],
)
def test_values_and_gradients_equal_pytorchs(shape, stack, width, lit):
    spaces = deep.spaces.Spaces(3, 0, shape, "uint8", stack)
    algorithm = deep.BootstrappedDQN(heads=2, shared_layers=(width,), head_layers=())
    sparse = deep.Agent(algorithm, spaces, device="cpu").network.trained
    generator = torch.Generator().manual_seed(0)
    for parameter in sparse.parameters():
        parameter.data.normal_(0, 0.2, generator=generator)
    dense = copy.deepcopy(sparse)
    assert dense.stem
    dense.stem = ()
    frames = np.random.default_rng(0).random((9, stack, *shape)) < lit
    images = spaces.inputs(frames.astype(np.uint8), "cpu")
    slopes = torch.randn(9, 2, 3, generator=generator)
    found = [torch.autograd.grad(net(images), net.parameters(), slopes) for net in (sparse, dense)]
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)
    with torch.no_grad():
        torch.testing.assert_close(sparse(images), dense(images), atol=1e-4, rtol=1e-4)


def test_a_target_copy_runs_on_its_own_weights():
    spaces = deep.spaces.Spaces(2, 0, (4, 4, 2), "uint8")
    learner = deep.learner.DeepQLearner(deep.Agent(deep.DoubleDQN(), spaces, device="cpu"), 0)
    assert {id(p) for p in learner.target.stem} < {id(p) for p in learner.target.parameters()}


DIGEST = """
import hashlib, numpy as np
from bayes_ucbvi import _core
draw = np.random.default_rng(0).normal
images, weights = draw(size=(5, 7, 5, 3)) > 0.5, draw(size=(240, 144))
found = _core.stem_forward(images, draw(size=(16, 27)), draw(size=16), weights, draw(size=144))
found += _core.stem_backward(images, weights, *found)
digest = hashlib.sha256(b"".join(map(bytes, found))).hexdigest()
"""


@pytest.mark.parametrize("isa", bu.build_info()["supported_isas"][:-1])
def test_every_instruction_set_gives_the_same_bits(isa):
    exec(DIGEST, here := {})
    command = sys.executable, "-c", DIGEST + "print(digest)"
    there = subprocess.check_output(command, env=os.environ | {"BAYES_UCBVI_ISA": isa}, text=True)
    assert there.strip() == here["digest"]
