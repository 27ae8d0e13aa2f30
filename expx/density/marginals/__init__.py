"""Each column on its own: its smoothed distribution, its normal scores, and the values that it can take."""
