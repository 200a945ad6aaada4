"""Draw episodes against share of the gain, for the tuner beside Optuna's two samplers.

    python -m bench.outside.figure docs/images/tuning.png

It reads the test half from `run`'s cache, and runs what is missing there.
"""

import argparse
import warnings

import numpy as np
from matplotlib.figure import Figure

from . import HALVES
from .run import cached, share

LOOKS = 10, 30, 100
STYLES = {
    "tune": ("bayes-ucbvi", "#0072b2", "o-"),
    "gp": ("Optuna, GP", "#d55e00", "s--"),
    "tpe": ("Optuna, TPE", "#7f7f7f", "^:"),
}


def median_shares(options, name, method):
    """Return the median over the seeds, at each look."""
    runs = (cached(options.cache, name, method, seed, LOOKS) for seed in range(options.seeds))
    return np.median([[share(name, look["return"]) for look in run] for run in runs], axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--cache", default="runs/outside")
    options, names = parser.parse_args(), list(HALVES["test"])
    warnings.simplefilter("ignore")  # the simulators' packages warn freely
    figure, title = Figure((10, 4.2), layout="constrained"), "Median of the six simulators"
    axes = figure.subplot_mosaic(
        [[title, *names[:3]], [title, *names[3:]]], width_ratios=[2.4, 1, 1, 1], sharex=True
    )
    for method, (label, colour, style) in STYLES.items():
        shares = {name: median_shares(options, name, method) for name in names}
        shares[title] = np.median(list(shares.values()), axis=0)
        for name, ax in axes.items():
            ax.plot(LOOKS, shares[name], style, color=colour, label=label, markersize=5)
    for name, ax in axes.items():
        ax.set(xscale="log", title=name, ylim=(min(ax.get_ylim()[0], -0.05), 1.1))
        ax.set_xticks(LOOKS, map(str, LOOKS))
        ax.minorticks_off()
        ax.spines[["top", "right"]].set_visible(False)
        for level in 0, 1:
            ax.axhline(level, color="0.85", linewidth=1, zorder=0)
    axes[title].set_ylabel("Share of the possible gain (0 is the rule as it stands)")
    axes[title].legend(frameon=False)
    figure.supxlabel("Episodes", fontsize="medium")
    figure.savefig(options.path, dpi=110)


if __name__ == "__main__":
    main()
