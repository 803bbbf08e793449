"""95% intervals: of means over trials, and of any other statistic."""

from collections.abc import Callable
from itertools import pairwise

import pandas as pd
import torch
from scipy.special import stdtrit
from torch import Tensor

_VIEW_GAPS_DEG = (0, 45, 90, 135, 180)


def estimate(values: pd.Series) -> dict[str, float]:
    """The mean over trials, and the half-width of its 95% interval (Student's t)."""
    values = values.dropna()
    half_width = stdtrit(len(values) - 1, 0.975) * values.sem()
    return {"mean": float(values.mean()), "ci95": float(half_width), "trials": len(values)}


def jackknife(statistic: Callable[[Tensor], float], count: int, groups: int = 10) -> float:
    """The half-width of the interval of a `statistic` of some of `count` rows, from leaving out each run of them."""
    rows = torch.arange(count)
    group_of = rows * min(groups, count) // count
    values = pd.Series([statistic(rows[group_of != group]) for group in group_of.unique()])
    return (len(values) - 1) * estimate(values)["ci95"]


def gain_by_view(predictions: pd.DataFrame, gaps: pd.DataFrame) -> dict[str, dict[str, dict[str, float]]]:
    """Synthetic images' one-shot gain, and their control's top-1, by how far a query's view is from its shot's."""
    keys = ["trial", "path"]
    shown = predictions.query("k == 1 and measure in ['top1_64px', 'control_top1_64px']")
    right = 100.0 * (shown.pivot_table("rank", keys, "measure") == 1)
    table = gaps.join(right, on=keys).eval("gain = top1_64px - control_top1_64px")
    names = [f"{low} to {high}" for low, high in pairwise(_VIEW_GAPS_DEG)]
    ranges = pd.cut(table.gap_deg, _VIEW_GAPS_DEG, labels=names, include_lowest=True)
    return {
        str(name): {
            "control": estimate(rows.groupby("trial").control_top1_64px.mean()),
            "gain": estimate(rows.groupby("trial").gain.mean()),
        }
        for name, rows in table.groupby(ranges, observed=True)
        if rows.trial.nunique() > 1
    }
