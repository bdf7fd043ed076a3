"""The head's motion over time, as the points of a small SVG plot."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monai_hrnet.alignment.quality import FrameMotion
from monai_hrnet.io.timing import PetTiming

_LEFT, _WIDTH, _TOP, _HEIGHT = 44, 400, 10, 130


@dataclass(frozen=True)
class Plot:
    """`lines` are the x, y and z curves' points. Ticks are (place, text), and `gaps` the unmeasured frames' places."""

    title: str
    time_unit: str
    lines: dict[str, str]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    gaps: list[float]


def motion_plots(frames: Sequence[FrameMotion], timing: PetTiming) -> list[Plot]:
    is_timed = timing.starts_s is not None and timing.durations_s is not None
    times = np.arange(1.0, len(frames) + 1)
    if is_timed:
        times = (np.array(timing.starts_s) + np.array(timing.durations_s) / 2) / 60
    across = (_LEFT + _WIDTH * (times - times.min()) / max(np.ptp(times), 1e-9)).round(1)
    ticks = np.linspace(times.min(), times.max(), min(5, len(frames)))
    x_ticks = [
        (float(place), f"{time:.3g}")
        for place, time in zip(np.linspace(_LEFT, _LEFT + _WIDTH, len(ticks)), ticks, strict=True)
    ]
    gaps = [float(place) for place, frame in zip(across, frames, strict=True) if not frame.measured]
    plots = []
    for title, prefix, factor in (("Shift, in mm", "trans", 1), ("Turn, in degrees", "rot", 180 / np.pi)):
        values = factor * np.array([[getattr(frame, f"{prefix}_{axis}") for frame in frames] for axis in "xyz"])
        reach = max(1, np.ceil(np.abs(values).max()))
        heights = (_TOP + _HEIGHT * (1 - values / reach) / 2).round(1)
        lines = {
            axis: " ".join(f"{x},{y}" for x, y in zip(across, row, strict=True))
            for axis, row in zip("xyz", heights, strict=True)
        }
        y_ticks = [(_TOP + _HEIGHT * (1 - share) / 2, f"{share * reach:g}") for share in (-1, 0, 1)]
        plots.append(Plot(title, "minutes" if is_timed else "frame", lines, x_ticks, y_ticks, gaps))
    return plots
