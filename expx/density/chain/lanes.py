"""Single-precision functions written so that a loop over `LANES` rows or particles becomes vector arithmetic."""

from typing import Any

import numpy as np

from expx.runtime.kernels import subroutine
from expx.runtime.vectors import exp32, log32

f32 = np.float32

LANES = 64
LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)


@subroutine
def normal_tail(w: Any) -> Any:
    """Φ(−|w|), to seven digits however small it is (the Chebyshev fit of Numerical Recipes)."""
    x = abs(w) * f32(0.70710678)
    t = f32(1) / (f32(1) + f32(0.5) * x)
    series = f32(-1.13520398) + t * (f32(1.48851587) + t * (f32(-0.82215223) + t * f32(0.17087277)))
    series = f32(0.09678418) + t * (f32(-0.18628806) + t * (f32(0.27886807) + t * series))
    return f32(0.5) * t * exp32(t * (f32(1.00002368) + t * (f32(0.37409196) + t * series)) - f32(1.26551223) - x * x)


@subroutine
def normal_depth(tail: Any) -> Any:
    """The w ≥ 0 at which Φ(−w) is `tail`: Hastings' approximation, then a Newton step on the logarithm."""
    log_tail = log32(tail)
    t = np.sqrt(f32(-2) * log_tail)
    above = f32(2.515517) + t * (f32(0.802853) + t * f32(0.010328))
    w = abs(t - above / (f32(1) + t * (f32(1.432788) + t * (f32(0.189269) + t * f32(0.001308)))))
    # Mills' ratio is wanted to a few digits only.
    return w + (log32(normal_tail(w)) - log_tail) * f32(2) / (w + np.sqrt(w * w + f32(8 / np.pi)))
