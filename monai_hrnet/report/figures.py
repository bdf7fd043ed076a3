"""Figures for evaluation, training and the demo."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from monai_hrnet.io.atomic import atomic_file

_SQUARE_PX = 32


def chequerboard(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    rows, columns = np.indices(first.shape[:2]) // _SQUARE_PX
    return np.where(((rows + columns) % 2 == 0)[..., None], np.atleast_3d(first), np.atleast_3d(second))


def _save(figure: Figure, path: Path) -> None:
    with atomic_file(path) as partial:
        figure.savefig(partial, dpi=110)


def save_picture_table(path: Path, titles: Sequence[str], rows: Sequence[tuple[str, Sequence[np.ndarray]]]) -> None:
    """Each row is a label and its uint8 pictures, under `titles`."""
    height, width = rows[0][1][0].shape[:2]
    figure = Figure(
        (2.5 * min(max(width / height, 1), 3) * len(titles) + 0.4, 2.5 * len(rows) + 0.3), layout="constrained"
    )
    table = figure.subplots(len(rows), len(titles), squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for axes, title in zip(table[0], titles, strict=True):
        axes.set_title(title)
    for line, (label, pictures) in zip(table, rows, strict=True):
        line[0].set_ylabel(label, parse_math=False)
        for axes, picture in zip(line, pictures, strict=True):
            axes.imshow(picture.squeeze(), cmap="gray", vmin=0, vmax=255)
    _save(figure, path)


def save_curves(path: Path, history: Sequence[Mapping[str, float]]) -> None:
    names = [name for name in history[-1] if name not in ("epoch", "skipped_steps")]
    figure = Figure((4.5 * len(names), 3.2), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        axes.plot(*zip(*((row["epoch"], row[name]) for row in history if name in row), strict=True), marker=".")
        axes.set(xlabel="epoch", ylabel=name)
    _save(figure, path)
