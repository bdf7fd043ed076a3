"""A fused volume as a clinician reads it: three planes, with their sides named, and a colour bar in the PET's units."""

import numpy as np

from monai_hrnet.intensity.palettes import apply_palette
from monai_hrnet.io.image import Image
from monai_hrnet.report.views import VIEWS, three_planes

_FLOOR = 0.2  # of the default window's top; below it lie the scalp and the air
_DIMMED = 0.8  # bright white matter would otherwise look like the top of the scale
_FADE = 0.1  # of the window, over which the colour fades in


def overlay(anatomy: np.ndarray, levels: np.ndarray, palette: np.ndarray, opacity: float) -> np.ndarray:
    """(h, w, 3) in 0..1. `levels` are 0..1 over the window, and below it the MRI shows alone."""
    cover = opacity * (levels / _FADE).clip(0, 1)[..., None]
    return (1 - cover) * _DIMMED * anatomy[..., None] + cover * apply_palette(levels, palette)


def volume_picture(
    anatomy: np.ndarray, pet: Image, palette: np.ndarray | None, window: tuple[float, float] | None, opacity: float
) -> np.ndarray:
    """(h, w, 3) uint8. `anatomy` is grey levels on the PET's grid, and `window` is in the PET's units."""
    from matplotlib import colormaps
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import ListedColormap, Normalize
    from matplotlib.figure import Figure

    mris, pets = three_planes(pet.grid, anatomy, pet.reference)
    top = float(np.percentile(pets, 99.7)) or 1.0
    low, high = window or (_FLOOR * top, top)
    palette = colormaps["inferno"](np.linspace(0.1, 1, 256))[:, :3] if palette is None else palette
    figure = Figure((13, 4), 100, facecolor="black")
    for number, (title, (*_, left, right)) in enumerate(VIEWS.items()):
        axes = figure.add_axes((0.3 * number, 0, 0.3, 1))
        axes.imshow(overlay(mris[number].clip(0, 255) / 255, (pets[number] - low) / (high - low), palette, opacity))
        axes.set_axis_off()
        for x, y, text in ((0.5, 0.97, title), (0.05, 0.5, left), (0.95, 0.5, right)):
            axes.text(x, y, text, color="white", size=12, ha="center", va="center", transform=axes.transAxes)
    # The bar has the colours that the picture has over mid-grey tissue.
    shown = ListedColormap(overlay(np.full(256, 0.5), np.linspace(0, 1, 256), palette, opacity))
    bar = figure.colorbar(ScalarMappable(Normalize(low, high), shown), figure.add_axes((0.91, 0.1, 0.014, 0.8)))
    bar.ax.tick_params(colors="white")
    bar.set_label(str(pet.sidecar.get("Units", "units not stated")), color="white", parse_math=False)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()
