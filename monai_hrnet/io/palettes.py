"""A palette by its matplotlib name, or from a CSV of r, g and b."""

from pathlib import Path

import numpy as np

from monai_hrnet.errors import InputError, UsageError
from monai_hrnet.io.tables import read_table


def read_palette(name: str | Path) -> np.ndarray:
    if Path(name).is_file():
        palette = read_table(Path(name), ("r", "g", "b")).numbers(("r", "g", "b"))
        if len(palette) < 2 or palette.min() < 0 or palette.max() > 255:
            raise InputError(f"{name}: a palette needs two or more rows of r, g and b in 0..255.")
        return palette / (255 if palette.max() > 1 else 1)
    from matplotlib import colormaps

    if str(name) not in colormaps:
        raise UsageError(
            f"The palette {str(name)!r} is neither a file nor a matplotlib colour map, such as hot or jet."
        )
    return colormaps[str(name)](np.linspace(0, 1, 256))[:, :3]
