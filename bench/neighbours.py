"""The engine's approximate k-d tree beside SciPy's, on one thread: `python bench/neighbours.py`.

Each builds a tree of Gaussian points, and finds 12 neighbours of each of 20,000 queries. SciPy's is
timed exact, and with the loosest `eps` that finds as many of the true neighbours as ours does.
"""

import time

import numpy as np
from scipy.spatial import KDTree

from bayes_ucbvi.core.state_index import NearestNeighbours

POINTS, QUERIES, COUNT = 4000, 20_000, 12


def timed(search, *arguments):
    began = time.process_time()
    return search(*arguments), time.process_time() - began


def ours(points, queries):
    return NearestNeighbours(points).nearest(queries, COUNT)[0]


def scipys(points, queries, eps):
    return KDTree(points).query(queries, COUNT, eps)[1]


def recall(found, truth):
    return (found[:, :, None] == truth[:, None]).any(2).mean()


print("variables   our ms   recall   SciPy exact / ours   SciPy as approximate / ours")
for width in 2, 4, 8, 16:
    data = np.split(np.random.default_rng(0).normal(size=(POINTS + QUERIES, width)), [POINTS])
    (found, seconds), (truth, exact) = timed(ours, *data), timed(scipys, *data, 0)
    loose = exact
    for eps in 0.1, 0.25, 0.5, 1, 2, 4, 8:
        theirs, taken = timed(scipys, *data, eps)
        if recall(theirs, truth) < recall(found, truth):
            break
        loose = taken
    row = width, 1000 * seconds, recall(found, truth), exact / seconds, loose / seconds
    print("{:9} {:8.0f} {:8.1%} {:20.1f} {:29.1f}".format(*row), flush=True)
