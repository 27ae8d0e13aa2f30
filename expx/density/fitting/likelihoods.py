"""The two likelihoods of a conditional: that of its Johnson base, and that of the tilt on top of it."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from expx.density.chain.conditionals import LOG_SCALES, LOWEST_TILT

# The base has three predictors.
BASE_LOCATION, BASE_SCALE, TAIL = range(3)
# The tail parameter is near zero for a normal, and 0.75 for about Student's t with 3 degrees of freedom.
TAILS = (0.1, 1.2)
# Outside these a scale is at its limit, and does not follow its predictor.
SCALES = 1.001 * math.exp(LOG_SCALES[0]), 0.999 * math.exp(LOG_SCALES[1])


def thinnest_tail(rows: float) -> float:
    """Doubt about the coefficients makes a prediction's tails heavier, as it turns a normal into Student's t."""
    return float(np.clip(np.sqrt(12 / rows), TAILS[0], TAILS[1] / 2))


@dataclass(frozen=True)
class JohnsonLikelihood:
    """asinh(tail · (z − μ) / σ) / tail is standard normal. The rows `censored` lie within `limits`.

    With all predictors at zero, μ is `mean` and σ is `deviation`, which is also the unit of the location's predictor.
    """

    z: np.ndarray
    censored: np.ndarray
    limits: np.ndarray
    mean: np.ndarray
    deviation: float
    thinnest: float

    def parameters(self, predictors: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """μ and σ for each row and the tail."""
        location = self.mean + self.deviation * predictors[BASE_LOCATION]
        scale = np.exp((predictors[BASE_SCALE] + float(np.log(self.deviation))).clip(*LOG_SCALES))
        return (
            location,
            scale,
            self.thinnest + (TAILS[1] - self.thinnest) * float(special.expit(predictors[TAIL, 0] - 1)),
        )

    def __call__(self, predictors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        location, scale, tail = self.parameters(predictors)
        e = (self.z - location) / scale
        root, w = np.sqrt(1 + (tail * e) ** 2), np.arcsinh(tail * e) / tail
        shrunk = e / root
        pull = (w + tail**2 * shrunk) / root
        values = -(w**2) / 2 - np.log(root * scale)
        slopes = np.array([pull / scale, pull * e - 1, w * (w - shrunk) / tail - tail * shrunk**2])
        if len(rows := self.censored):
            e = (self.limits - location[rows]) / scale[rows]
            root, w = np.sqrt(1 + (tail * e) ** 2), np.arcsinh(tail * e, dtype=float) / tail
            flip = np.where(w[0] > 0, -1, 1)
            mass = np.abs(special.ndtr(flip * w[1]) - special.ndtr(flip * w[0])) + 1e-300
            heights = np.exp(-(w**2) / 2) / (np.sqrt(2 * np.pi) * mass)
            changes = np.array([1 / (root * scale[rows]), e / root, (w - e / root) / tail])
            values[rows], slopes[:, rows] = np.log(mass), -np.diff(changes * heights, axis=1)[:, 0]
        slopes[BASE_SCALE] *= (scale > SCALES[0]) & (scale < SCALES[1])
        units = [self.deviation, 1, (tail - self.thinnest) * (TAILS[1] - tail) / (TAILS[1] - self.thinnest)]
        return values, slopes * np.array(units, np.float32)[:, None]


@dataclass(frozen=True)
class TiltLikelihood:
    """A multinomial logit on a column's nodes, which have the `features` (nodes, predictors).

    `masses` is the base's share of each node in each row, and `observed` holds each row's own features.
    """

    features: np.ndarray
    masses: np.ndarray
    observed: np.ndarray

    def __call__(self, predictors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tilts = self.features @ predictors
        top = tilts.max(axis=0)
        tilts -= top
        np.exp(np.maximum(tilts, LOWEST_TILT, out=tilts), out=tilts)
        tilts *= self.masses
        total = tilts.sum(axis=0)
        values = np.einsum("ai,ai->i", self.observed, predictors) - top - np.log(total)
        return values, self.observed - self.features.T @ tilts / total
