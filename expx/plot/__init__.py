"""Pictures of a fitted estimator: its statistics, the shape of an edge, and how its graph was selected."""

from expx.changes.pictures import rolling
from expx.plot.columns import statistic, statistics
from expx.plot.criteria import selection
from expx.plot.edges import edge
from expx.plot.loadings import factors
from expx.plot.surfaces import interaction

__all__ = ["edge", "factors", "interaction", "rolling", "selection", "statistic", "statistics"]
