import subprocess
import sys

import numpy as np
import pytest
import scipy.stats

import bayes_ucbvi as bu
from bayes_ucbvi import plots

WORLD = bu.envs.grid_world("S.#\n..G", horizon=6, slip=0)


def test_a_curve_is_the_mean_cumulative_regret_inside_students_interval():
    regret = 1 + np.random.default_rng(0).random((5, 7))
    (ax,) = plots.regret_curves({"a": regret}).axes
    np.testing.assert_allclose(ax.lines[0].get_xydata().T, [range(1, 8), regret.cumsum(1).mean(0)])
    band = ax.collections[0].get_paths()[0].vertices
    last = band[band[:, 0] == 7, 1]
    expected = scipy.stats.ttest_1samp(regret.sum(1), 0).confidence_interval()
    assert (last.min(), last.max()) == pytest.approx(tuple(expected))


def test_a_long_curve_is_thinned_but_keeps_its_ends():
    points = plots.regret_curves({"a": np.ones(10**6)}).axes[0].lines[0].get_xydata()
    assert len(points) <= 2000
    assert points[[0, -1]].tolist() == [[1, 1], [10**6, 10**6]]


def test_labels_are_drawn_as_typed(tmp_path):
    labels = ["$\\nope{$", "_hidden", "$x$"]
    figure = plots.regret_curves(dict.fromkeys(labels, (1, 2)), title="$^^$", path=tmp_path / "a")
    assert [text.get_text() for text in figure.axes[0].get_legend().get_texts()] == labels
    assert (tmp_path / "a").read_bytes()[:4] == b"\x89PNG"


def test_a_study_has_a_panel_a_model(tmp_path):
    models = {"chain": "chain", "river": "river-swim"}
    study = bu.compare(models, {"PSRL": bu.PSRL()}, episodes=5, seeds=2, workers=1)
    assert [ax.get_title() for ax in study.plot().axes] == ["chain", "river"]
    (ax,) = study.plot(tmp_path / "river.svg", model="river").axes
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(study.summary()[1]["regret"])
    assert "<svg" in (tmp_path / "river.svg").read_text()
    with pytest.raises(ValueError, match="which model"):
        study.plot(ax=ax)


def test_a_map_puts_each_value_and_arrow_on_its_cell():
    right, down = 1, 2
    ax = plots.grid_map(WORLD, [10, 11, 12, 13, 14], [right, down, right, right, right]).axes[0]
    assert ax.images[0].get_array().tolist() == [[10, 11, None], [12, 13, 14]]
    arrows, starts = ax.collections
    assert arrows.get_offsets()[:2].tolist() == [[0, 0], [1, 0]]
    assert np.sign([arrows.U[:2], arrows.V[:2]]).tolist() == [[1, 0], [0, 1]]
    assert ax.yaxis_inverted()
    assert starts.get_offsets().tolist() == [[0, 0]]


def test_maps_show_the_step_asked_for():
    best = bu.solve(WORLD)
    figure = plots.grid_maps(WORLD, visits=range(5), values=best.values, policy=best.policy, step=2)
    titles = [ax.get_title() for ax in figure.axes]
    assert titles == ["visits", "values at step 2", "policy at step 2"]
    assert figure.axes[1].images[0].get_array().tolist() == [[1, 2, None], [2, 3, 4]]


def test_maps_take_an_agents_visits():
    for stage_dependent in False, True:
        agent = bu.run(WORLD, bu.PSRL(stage_dependent=stage_dependent), episodes=5).agent
        image = plots.grid_maps(WORLD, visits=agent.visits).axes[0].images[0].get_array()
        assert np.floor(image).sum() == 5 * WORLD.horizon


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda: plots.grid_map(bu.envs.chain()), "only a grid world"),
        (lambda: plots.grid_map(WORLD, [1, 2]), "one entry a state"),
        (lambda: plots.grid_map(WORLD, policy=[4] * 5), "actions from 0 to 3"),
        (lambda: plots.grid_maps(WORLD), "at least one"),
        (lambda: plots.grid_maps(WORLD, values=np.ones(5)), "one row a step"),
        (lambda: plots.regret_curves({"a": np.ones((2, 2, 2))}), "shape"),
        (lambda: plots.regret_curves({"a": [1]}, path="plot.docx"), "suffix of plot.docx"),
    ],
)
def test_bad_input_is_refused(draw, cause):
    with pytest.raises(ValueError, match=cause):
        draw()


def test_plotting_never_loads_pyplot():
    code = (
        "import sys, bayes_ucbvi as bu\n"
        "assert bu.run(bu.envs.chain(), bu.PSRL(), 3).plot()._repr_png_()[1:4] == b'PNG'\n"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
