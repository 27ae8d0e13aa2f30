"""ROC studies: how well methods rank the edges of known graphs, on simulated tables."""

from expx.study.results import RocStudy
from expx.study.running import roc_study

__all__ = ["RocStudy", "roc_study"]
