"""Curved dependence that Expxorcist finds and the graphical lasso misses. Writes example.png."""

import matplotlib.pyplot as plt
import numpy as np

import expx
import graphs

x, a, b, c, d = np.random.default_rng(0).normal(size=(5, 1000))
table = {"x": x, "square": x**2 + a, "wave": 2 * np.cos(3 * x) + b, "spread": abs(x) * c, "noise": d}
model, linear = expx.Expxorcist(random_state=0).fit(table), expx.GraphicalLasso().fit(table)
figure, axes = plt.subplots(1, 3, figsize=(12, 3.8), layout="constrained")
expx.plot.interaction(model, "x", "wave", table, ax=axes[0]).set_title("One learned edge")
for ax, fitted in zip(axes[1:], (model, linear), strict=True):
    graphs.plot.network(fitted, [0] * 5, positions=graphs.plot.layout(model), ax=ax).set_title(type(fitted).__name__)
figure.savefig("example.png")
