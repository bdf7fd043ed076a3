"""Photographs with another field of view: `python -m benchmarks.cameras TASK narrow|anywhere [--split val]`.

With `narrow` the moving camera sees the middle 62% of the scene. With `anywhere` one camera, either of them, sees 40 to
100% of it at any position, and aerial pictures have any turn. Errors are in the scene's own pixels.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import typer

from benchmarks.common import DATA, show
from monai_hrnet.geometry.fits import about_centre, rotation_about
from monai_hrnet.geometry.grid import move_points
from monai_hrnet.geometry.mapping import PointMapping, Resampler
from monai_hrnet.io.image import Image
from monai_hrnet.io.pair_folder import list_pairs
from monai_hrnet.io.read import read_image
from monai_hrnet.results.registration import Registrar

NARROW_SHARE, LEAST_SHARE = 0.62, 0.4
WRONG_PX = 6


@dataclass(frozen=True)
class CameraCase:
    """`views` take the fixed and the moving picture's points to the scene's. `shared` is points that both see."""

    fixed: Image
    moving: Image
    views: tuple[np.ndarray, np.ndarray]
    shared: np.ndarray

    def error_px(self, mapping: PointMapping) -> float:
        found = move_points(self.views[1], mapping(move_points(np.linalg.inv(self.views[0]), self.shared)))
        return float(np.linalg.norm(found - self.shared, axis=0).mean())


def _seen_through(picture: Image, view: np.ndarray) -> Image:
    read = Resampler(PointMapping(view), picture.grid, picture.grid)
    frames = [np.rint(read(frame, extend=True)[0]).astype(np.uint8) for frame in picture.frames()]
    return Image.from_frames(picture.name, picture.grid, frames, is_picture=True)


def camera_cases(task: str, kind: str, split: str, most: int = 40) -> Iterator[CameraCase]:
    pairs = list_pairs(DATA / task.replace("-", "_") / split)
    for number, paths in enumerate(pairs[:: -(-len(pairs) // most)]):
        pictures, random = [read_image(path) for path in paths], np.random.RandomState(number)
        grid, share, turn, shift, narrower = pictures[0].grid, NARROW_SHARE, np.eye(3), np.zeros(3), 1
        if kind == "anywhere":
            turn = rotation_about(np.array([0, 0, random.uniform(-np.pi, np.pi) * (task in ("rgb-ir", "rgb-sar"))]))
            reach = np.abs(turn[0]).sum()  # a turned view must still lie within the scene
            share, narrower = LEAST_SHARE * (LEAST_SHARE * reach) ** -random.rand(), random.randint(2)
            shift = random.uniform(-0.5, 0.5, 3) * (1 - share * reach) * (*grid.shape[:2], 0)
        view = about_centre(turn * (share, share, 1), shift, grid.centre)
        pictures[narrower] = _seen_through(pictures[narrower], view)
        views = (np.eye(4), view) if narrower else (view, np.eye(4))
        yield CameraCase(*pictures, views, move_points(view, grid.resized((24, 24, 1)).points()))


def main(task: str, kind: str, split: str = "test") -> None:
    rows = []
    for case in camera_cases(task, kind, split):
        result = Registrar(task=task)(case.fixed, case.moving)
        rows.append((case.error_px(result.mapping), result.quality.is_good))
    errors, good = np.array(rows).T
    wrong, good = errors > WRONG_PX, good > 0
    figures = {"cases": len(rows), "within 6 px": (~wrong).sum(), "median": np.median(errors), "good": good.sum()}
    show(f"{task}, {kind}", figures | {"wrong and good": (wrong & good).sum()})


if __name__ == "__main__":
    typer.run(main)
