"""The density estimators that RED is measured against. Each fit takes a split and returns a log-density."""

import copy
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
import zuko
from red_protocol import Split
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity

LogDensity = Callable[[np.ndarray], np.ndarray]

FLOWS = {
    "NSF": partial(zuko.flows.NSF, transforms=3, hidden_features=(128, 128)),
    "MAF": partial(zuko.flows.MAF, transforms=5, hidden_features=(128, 128)),
    "NICE": partial(zuko.flows.NICE, transforms=5, hidden_features=(128, 128)),
}
BATCH_ROWS, LEARNING_RATE, MAX_CHECK_STEPS = 256, 0.002, 200
PATIENCE, SLOWDOWNS, SLOWDOWN = 3, 2, 0.3
MAX_VALIDATION_ROWS, MAX_MIXTURE_ROWS, MAX_KERNELS = 5000, 20_000, 10_000


@dataclass(frozen=True)
class TrainedFlow:
    """`seconds` is the whole of training, and `seconds_to_best` the part before the state that was kept."""

    flow: torch.nn.Module
    seconds: float
    seconds_to_best: float

    @torch.no_grad()
    def __call__(self, rows: np.ndarray) -> np.ndarray:
        blocks = torch.as_tensor(rows, dtype=torch.float32).split(2048)
        return torch.cat([self.flow().log_prob(block) for block in blocks]).double().numpy()

    @torch.no_grad()
    def sample(self, n_rows: int, block_rows: int) -> np.ndarray:
        return torch.cat([self.flow().sample((block_rows,)) for _ in range(n_rows // block_rows)]).numpy()


def with_noise(rows: np.ndarray, noise: float, limit: int, rng: np.random.Generator) -> np.ndarray:
    return rng.normal(rows[:limit], noise)


def fit_flow(name: str, split: Split, noise: float, seconds: float, seed: int) -> TrainedFlow:
    """Adam with fresh noise on each batch, under the same rules for slowing down and stopping as RED."""
    torch.manual_seed(seed)
    flow = FLOWS[name](split.train.shape[1])
    optimiser = torch.optim.Adam(flow.parameters(), LEARNING_RATE, fused=True)
    train = torch.as_tensor(split.train, dtype=torch.float32)
    validation = with_noise(split.validation, noise, MAX_VALIDATION_ROWS, np.random.default_rng(seed))
    best, best_score, seconds_to_best = copy.deepcopy(flow.state_dict()), -np.inf, 0.0
    stalls = slowdowns = 0
    started = time.monotonic()
    while slowdowns <= SLOWDOWNS and time.monotonic() - started < seconds:
        for _ in range(min(3 * len(train) // BATCH_ROWS, MAX_CHECK_STEPS)):
            if (spent := (time.monotonic() - started) / seconds) >= 1:
                break
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * SLOWDOWN**slowdowns * min(1, 2 * (1 - spent))
            batch = train[torch.randint(len(train), (BATCH_ROWS,))]
            optimiser.zero_grad()
            (-flow().log_prob(batch + noise * torch.randn_like(batch)).mean()).backward()
            torch.nn.utils.clip_grad_norm_(flow.parameters(), 1.0)
            optimiser.step()
        score = TrainedFlow(flow, 0, 0)(validation).mean()
        stalls += 1
        if score > best_score:
            best, best_score, stalls = copy.deepcopy(flow.state_dict()), score, 0
            seconds_to_best = time.monotonic() - started
        if stalls == PATIENCE:
            flow.load_state_dict(best)
            stalls, slowdowns = 0, slowdowns + 1
    flow.load_state_dict(best)
    return TrainedFlow(flow, time.monotonic() - started, seconds_to_best)


def fit_mixture(split: Split, noise: float, seconds: float, seed: int) -> LogDensity:
    """Full covariances. The number of components doubles while the validation rows gain and time remains."""
    rng, started = np.random.default_rng(seed), time.monotonic()
    train = with_noise(split.train, noise, MAX_MIXTURE_ROWS, rng)
    validation = with_noise(split.validation, noise, MAX_VALIDATION_ROWS, rng)
    best = GaussianMixture(1).fit(train)
    while time.monotonic() - started < seconds / 2:
        larger = GaussianMixture(2 * best.n_components, tol=0.01, reg_covar=1e-5, random_state=seed).fit(train)
        if larger.score(validation) <= best.score(validation):
            break
        best = larger
    return best.score_samples


def fit_kernels(split: Split, noise: float, seconds: float, seed: int) -> LogDensity:
    """Gaussian kernels, with the bandwidth that suits the validation rows."""
    rng = np.random.default_rng(seed)
    train, validation = with_noise(split.train, noise, MAX_KERNELS, rng), with_noise(split.validation, noise, 500, rng)
    # One leaf makes the sum exact: the tree's bounds lose the far tails, where the anomalies are.
    fits = [KernelDensity(bandwidth=width, leaf_size=len(train)).fit(train) for width in np.geomspace(0.03, 1, 13)]
    return max(fits, key=lambda fit: fit.score(validation)).score_samples


PEERS: dict[str, Callable[[Split, float, float, int], LogDensity]] = {
    **{name: partial(fit_flow, name) for name in FLOWS},
    "mixture": fit_mixture,
    "KDE": fit_kernels,
}
