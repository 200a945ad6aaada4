import subprocess
import sys

import numpy as np
import pytest
import scipy.stats
from matplotlib.figure import Figure

import bayes_ucbvi as bu
from bayes_ucbvi import plots
from bayes_ucbvi.plots import lines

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


def rising(count):
    """Curves that go through every corner of a panel."""
    x = np.arange(50)
    return {f"curve {n}": (x, np.cos(x / 5 + n)) for n in range(count)}


def test_no_figure_embeds_a_type_3_font(tmp_path):
    ours, theirs = plots.regret_curves({"a": [1, 2]}, path=tmp_path / "a.pdf"), Figure()
    ours.savefig(tmp_path / "b.pdf")
    plots.regret_curves({"a": [1, 2]}, ax=theirs.add_subplot(), path=tmp_path / "c.pdf")
    for path in tmp_path.iterdir():
        assert b"/Type3" not in path.read_bytes() and b"/FontFile2" in path.read_bytes()


def test_lines_differ_without_their_colours():
    ax = plots.curves(rising(44), xlabel="x", ylabel="y").axes[0]
    plots.curves(rising(1), xlabel="x", ylabel="y", ax=ax)
    styles = [(str(line._unscaled_dash_pattern), line.get_marker()) for line in ax.lines]
    assert len(set(styles)) == 45
    assert len({dashes for dashes, _ in styles[:5]}) == 5


@pytest.mark.parametrize(("count", "own"), [(3, True), (14, True), (4, False)])
def test_a_legend_is_whole_and_clear_of_the_curves(count, own):
    ax = None if own else Figure().add_subplot()
    figure = plots.curves(rising(count), xlabel="x", ylabel="y", ax=ax)
    figure.draw_without_rendering()
    (ax,) = figure.axes
    box = ax.get_legend().get_window_extent()
    assert all(figure.bbox.contains(*corner) for corner in box.corners())
    assert not any(box.overlaps(thing.get_window_extent()) for thing in [*ax.lines, ax.xaxis.label])


def test_panels_fill_their_rows_and_share_one_legend_and_each_labels_style():
    by_title = {
        str(n): lines.Panel(dict(list(rising(3).items())[n % 2 :]), "x", "y") for n in range(5)
    }
    figure = lines.side_by_side(by_title)
    figure.draw_without_rendering()
    (legend,) = figure.legends
    assert [text.get_text() for text in legend.get_texts()] == list(rising(3))
    assert all(ax.lines and ax.get_legend() is None for ax in figure.axes)
    assert legend.get_window_extent().y1 <= min(ax.get_tightbbox().y0 for ax in figure.axes)
    assert len({(ax.lines[-1].get_marker(), ax.lines[-1].get_color()) for ax in figure.axes}) == 1
    assert [ax.get_position().x1 > 0.95 for ax in figure.axes] == [False, False, True, False, True]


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
