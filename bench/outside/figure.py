"""Draw episodes against share of the gain, for the tuner beside Optuna's two samplers.

    python -m bench.outside.figure docs/images/tuning.png

It draws the runs on the test half that `run` has left in its cache.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from . import HALVES
from .run import share

LOOKS = 10, 30, 100
STYLES = {
    "tune": ("bayes-ucbvi", "#0072b2", "o-"),
    "gp": ("Optuna, GP", "#d55e00", "s--"),
    "tpe": ("Optuna, TPE", "#7f7f7f", "^:"),
}


def median_shares(cache, name, method):
    """Return, for each look, the median over the seeds that reached it."""
    paths = cache.glob(f"{name}-{method}-[0-9]*.json".replace(" ", "_"))
    runs = [json.loads(path.read_text()) for path in paths]
    returns = ([run[look]["return"] for run in runs if look in run] for look in map(str, LOOKS))
    return [share(name, np.median(each)) for each in returns]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--cache", type=Path, default="runs/outside")
    options, names = parser.parse_args(), list(HALVES["test"])
    figure, title = Figure((10, 4.2), layout="constrained"), "Median of the six simulators"
    axes = figure.subplot_mosaic(
        [[title, *names[:3]], [title, *names[3:]]], width_ratios=[2.4, 1, 1, 1], sharex=True
    )
    for method, (label, colour, style) in STYLES.items():
        shares = {name: median_shares(options.cache, name, method) for name in names}
        shares[title] = np.median(list(shares.values()), axis=0)
        for name, ax in axes.items():
            ax.plot(LOOKS, shares[name], style, color=colour, label=label, markersize=5)
    for name, ax in axes.items():
        ax.set(xscale="log", title=name, ylim=(min(ax.get_ylim()[0], -0.05), 1.25))
        ax.set_xticks(LOOKS, map(str, LOOKS))
        ax.minorticks_off()
        ax.spines[["top", "right"]].set_visible(False)
        for level in 0, 1:
            ax.axhline(level, color="0.85", linewidth=1, zorder=0)
    axes[title].set_ylabel("Share of the possible gain")
    axes[title].legend(frameon=False)
    figure.supxlabel("Episodes", fontsize="medium")
    figure.savefig(options.path, dpi=110)


if __name__ == "__main__":
    main()
