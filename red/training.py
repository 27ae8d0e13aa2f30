"""The training loop: when to check the held-out rows, when to slow down and when to stop."""

import math
import time
from dataclasses import dataclass

import jax
import numpy as np
import pandas as pd
from tqdm import tqdm

from red.compiling import compiled
from red.network import score_rows
from red.scaling import NoisyRows
from red.stepping import State, begin, take_steps, unflatten
from red.weights import Weights

# A check is progress if it gains this many nats a column. After PATIENCE checks without any, training returns to the
# best state with a lower rate, and after SLOWDOWNS of those it stops.
MIN_GAIN, PATIENCE, SLOWDOWNS, SLOWDOWN = 5e-4, 3, 2, 0.3
EPOCHS_PER_CHECK, STEPS_PER_CHECK = 3, (10, 1000)
# About a tenth of a second of work, between which Ctrl-C and the clock are noticed.
CELLS_PER_CALL, MAX_STEPS_PER_CALL = 2**16, 10


@dataclass(frozen=True)
class Plan:
    """`started` is the `time.monotonic` from which `max_time` counts."""

    learning_rate: float
    batch_size: int
    max_steps: int | None
    max_time: float | None
    started: float
    verbose: bool | None

    def seconds(self) -> float:
        return time.monotonic() - self.started

    def spent(self, steps: int, setup: float) -> float:
        """The share that has gone of whichever limit is nearer, after `setup` seconds of preparing and compiling."""
        limit = self.max_time or math.inf
        # A slow first compilation must not leave the user with an untrained model.
        allowed = max(limit - setup, limit / 2)
        return max(steps / (self.max_steps or math.inf), (self.seconds() - setup) / allowed)


@dataclass(frozen=True, eq=False)
class Outcome:
    weights: Weights
    history: pd.DataFrame
    converged: bool


def train(
    weights: Weights, rows: NoisyRows, held_out: NoisyRows, plan: Plan, rng: np.random.Generator, device: jax.Device
) -> Outcome:
    """Improve `weights` until the held-out likelihood stalls or a limit is reached, and return the best ones seen."""
    width = rows.values.shape[1]
    call_steps = int(np.clip(CELLS_PER_CALL // (plan.batch_size * width), 1, MAX_STEPS_PER_CALL))
    call_steps = math.gcd(call_steps, plan.max_steps or call_steps)
    check_steps = int(np.clip(EPOCHS_PER_CHECK * len(rows) / plan.batch_size, *STEPS_PER_CHECK))
    shape = (call_steps, plan.batch_size, width)
    held_rows, held_log_det = held_out.read(np.arange(len(held_out)), rng)

    def averaged(state: State) -> Weights:
        return unflatten(np.array(state.average), weights)

    def check(state: State) -> float:
        score = np.average(score_rows(averaged(state), held_rows, device) + held_log_det, weights=held_out.weights)
        return float(score) if np.isfinite(score) else -math.inf

    state, settings = jax.device_put(begin(weights), device)
    program = compiled(take_steps, device, state, settings, np.empty(shape, np.float32), np.float32(0), np.float32(0))
    best = state
    best_score = mark = check(state)
    setup = plan.seconds()
    history = [(0, setup, best_score)]
    steps = stalls = slowdowns = 0
    hidden = None if plan.verbose is None else not plan.verbose
    with tqdm(desc="Fitting RED", total=plan.max_steps, unit=" steps", disable=hidden, leave=False) as progress:
        while slowdowns <= SLOWDOWNS and plan.spent(steps, setup) < 1:
            next_check = steps + check_steps
            while steps < next_check and (spent := plan.spent(steps, setup)) < 1:
                # Over the second half of a limit the rate falls to zero, so that a fit cut short still settles.
                rate = plan.learning_rate * SLOWDOWN**slowdowns * min(1, 2 * (1 - spent))
                averaging = 1 / min(check_steps, 1 + steps / 10)
                batches = rows.draw(call_steps * plan.batch_size, rng).reshape(shape)
                state = program(state, settings, batches, np.float32(rate), np.float32(averaging))
                state.weights.block_until_ready()
                steps += call_steps
                progress.update(call_steps)
            score = check(state)
            history.append((steps, plan.seconds(), score))
            if score > best_score:
                best, best_score = state, score
            progress.set_postfix_str(f"held-out log-likelihood {best_score:.3f}")
            mark, stalls = (score, 0) if score > mark + MIN_GAIN * width else (mark, stalls + 1)
            if stalls == PATIENCE:
                state, stalls, slowdowns = best._replace(weights=best.average), 0, slowdowns + 1
    table = pd.DataFrame(history, columns=["step", "seconds", "log_likelihood"])
    return Outcome(averaged(best), table, converged=slowdowns > SLOWDOWNS)
