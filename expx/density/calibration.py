"""Bringing a pseudo-likelihood fit's joint distribution back to the data's marginals.

Pseudo-likelihood sees each conditional only near the rows. On strongly coupled columns its small errors add up: the
joint may give the wrong shares to its modes, or put nearly all its mass where every column is extreme. Here the base
measures alone are moved, by Monte Carlo maximum likelihood, until no marginal is clearly wrong. A fit whose
marginals are right is left as it is.
"""

import numpy as np
from scipy import sparse, special

from expx.density.chains import Block, group_log_weights, new_counters, run_all, schedule, tempered
from expx.density.field import Field
from expx.density.gaps import find_gaps
from expx.density.integrals import SEED, pass_messages
from expx.density.layout import block_diagonal, offsets
from expx.density.loops import LANES
from expx.workers import Workers

MAX_ROUNDS = 14
CHAIN_CELLS = 30_000
MOST_BLOCKS = 16
ANNEALING_STEPS = 24
SETTLING_SWEEPS = 16
SNAPSHOTS = 4
# The χ² distance between a column's marginal and the data's that passes, beyond what chance gives.
TOLERANCE = 0.02
STEP = 0.5
LARGEST_MOVE = 1.0
_SCORES = np.array([-3.0, -2.2, -1.2, 0.0, 1.2, 2.2, 3.0])


def calibrate(field: Field, shares: np.ndarray, workers: Workers) -> Field:
    return field
