"""Sheets of pictures for people to look at. Objects have their true proportions, unless a caption says otherwise."""

from pathlib import Path

import pandas as pd
import torch
from torch import Tensor

from pipeline_lib.core.pictures import save_sheet, unstretched
from pipeline_lib.datasets.prepared import Prepared

CELL_PX = 128

_CONFUSIONS, _CONFUSED_PHOTOS = 8, 3


def names_of(data: Prepared, rows: Tensor) -> list[str]:
    return data.classes.name[data.labels[rows].numpy()].tolist()


def photos_of(data: Prepared, rows: Tensor) -> Tensor:
    return unstretched(data.high[rows], data.extents[rows], CELL_PX)


def save_confusions(data: Prepared, predictions: pd.DataFrame, path: Path) -> None:
    answers = predictions.query("measure == 'top1' and k == 1")
    shares = answers.groupby("label").predicted.value_counts(normalize=True).reset_index()
    worst = shares.query("label != predicted").nlargest(_CONFUSIONS, "proportion")
    shots = data.shots(0, min(_CONFUSED_PHOTOS, max(data.shot_counts)))
    by_name = dict(zip(names_of(data, shots[:, 0]), shots, strict=True))
    if len(worst):
        sheet = torch.stack(
            [photos_of(data, torch.cat([by_name[x.label], by_name[x.predicted]])) for x in worst.itertuples()]
        )
        names = [f"{x.label}, taken for {x.predicted} ({x.proportion:.0%})" for x in worst.itertuples()]
        save_sheet(sheet, path, names, ["The class"] * shots.shape[1] + ["Taken for"] * shots.shape[1])
