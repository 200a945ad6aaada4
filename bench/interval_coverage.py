"""The coverage of `value_interval` at 90%, over 1,000 small random models, by visits a cell."""

import runpy
from pathlib import Path

import numpy as np

if __name__ == "__main__":
    trial = runpy.run_path(str(Path(__file__).parents[1] / "tests/coverage_trials.py"))["trial"]
    for visits in 0, 1, 3, 10, 50, 500:
        covered, width = np.mean([trial(seed, visits, 1000) for seed in range(1000)], axis=0)
        print(f"{visits:4} visits: covers {covered:.1%}, width {width:.2f} of the range")
