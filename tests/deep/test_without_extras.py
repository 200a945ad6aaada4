import subprocess
import sys

import pytest


def train_without(module, env):
    code = (
        f"import sys; sys.modules[{module!r}] = None; from bayes_ucbvi.cli import main; "
        f"sys.exit(main(['train', {env!r}]))"
    )
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_without_pytorch_the_error_says_what_to_install():
    process = train_without("torch", "CartPole-v1")
    assert process.returncode == 2
    assert process.stderr.strip().endswith("the deep extra: pip install torch")


@pytest.mark.parametrize(
    ("module", "env", "extra"),
    [("ale_py", "ALE/Pong-v5", "atari"), ("minatar", "MinAtar/Breakout-v1", "minatar")],
)
def test_without_a_games_extra_the_error_names_it(module, env, extra, monkeypatch):
    deep = pytest.importorskip("bayes_ucbvi.deep", exc_type=ImportError)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=f"the {extra} extra: pip install "):
        deep.make_env(env)
