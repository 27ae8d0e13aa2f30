"""How strong an edge is at least and at most."""

from typing import NamedTuple

import numpy as np
from scipy.special import chndtr, chndtrinc, ndtri

from expx.edge_tests.moments import WHOLE
from expx.edge_tests.tester import Tester

TAIL = 0.025
LARGEST = 1 - 1e-6
FAR = 40.0  # In standard errors. From here on a noncentral χ is normal, and SciPy's series for it are slow.


class Weights(NamedTuple):
    """Each pair's effect, and the partial correlation of its normal scores.

    `error` is the standard error of the weight's Fisher transform. A curved effect is the best of many, so the
    square of that transform over its error is a noncentral χ², with more `degrees` of freedom the more was fitted.
    """

    weight: np.ndarray
    monotone: np.ndarray
    error: np.ndarray
    degrees: np.ndarray
    learned: np.ndarray  # The degrees of freedom that learning spent on the pair.

    @staticmethod
    def of(tester: Tester, pairs: np.ndarray) -> Weights:
        effects, features = tester.effects(pairs), tester.features
        weight, degrees = effects.effect.clip(1e-12, 1.0), np.maximum(features.sizes[pairs].sum(1) - 1.0, 1.0)
        if features.learned is not None and features.dictionary is not None and len(pairs):
            most = np.maximum((features.dictionary.prior > 0).sum(1)[pairs].sum(1) - 1, degrees)
            degrees = np.clip(degrees + features.learned.optimism[WHOLE][tuple(pairs.T)], degrees, most)
        learned = degrees - np.maximum(features.sizes[pairs].sum(1) - 1.0, 1.0)
        degrees[effects.is_monotone] = 1.0
        error = np.sqrt(effects.variance) / (1 - np.minimum(weight, LARGEST) ** 2)
        # A pair of which nothing is left, given the others, has no variance because it has no evidence.
        error = np.where((error > 1e-9) | (weight >= LARGEST), np.maximum(error, 1e-9), np.inf)
        return Weights(weight, effects.monotone, error, degrees, learned)

    @property
    def z(self) -> np.ndarray:
        return np.asarray(np.arctanh(np.minimum(self.weight, LARGEST)) / self.error)

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """The ends of a 95% interval. Only the lower one needs to allow for what was fitted."""
        near = np.minimum(self.z, FAR)
        is_clear = chndtr(near**2, self.degrees, 0.0) > 1 - TAIL
        least = np.zeros(len(near))
        least[is_clear] = np.sqrt(chndtrinc(near[is_clear] ** 2, self.degrees[is_clear], 1 - TAIL))
        lower = np.tanh((least + self.z - near) * np.where(is_clear, self.error, 0.0))
        upper = np.tanh(np.arctanh(np.minimum(self.weight, LARGEST)) - ndtri(TAIL) * self.error)
        return np.minimum(lower, self.weight), np.maximum(upper, self.weight)

    def p_values(self, bound: float) -> np.ndarray:
        """For the hypothesis that a weight is at most `bound`."""
        centre = np.arctanh(bound) / self.error
        shift = np.maximum(centre - FAR, 0)
        return np.asarray(1 - chndtr((self.z - shift).clip(0, 2 * FAR) ** 2, self.degrees, (centre - shift) ** 2))
