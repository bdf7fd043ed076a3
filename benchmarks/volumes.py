"""Accuracy on volumes: `python -m benchmarks.volumes usual|wide|hard|poses|harvard [--method M]...`.

HRNet is measured alone. `fallbacks` counts the cases in which the product would try other methods.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice
from typing import Annotated

import numpy as np
import SimpleITK as sitk
import typer
from scipy.spatial.transform import Rotation

from benchmarks import held_out
from benchmarks.common import DATA, hard_case, scanned_head, show
from benchmarks.peers import installed_volume_peers, volume_peer
from monai_hrnet.evaluation.moved_volumes import brain_points, moved_case
from monai_hrnet.geometry.grid import Grid, move_points
from monai_hrnet.io.itk import matrix_of
from monai_hrnet.io.read import read_image
from monai_hrnet.results.registration import Registrar
from monai_hrnet.simulation.cases import VolumeCase, volume_case


def cases_of(name: str) -> Iterator[VolumeCase]:
    if name == "hard":
        yield from (hard_case(held_out.SUBJECT, seed) for seed in held_out.HARD_VOLUME_SEEDS)
    elif name == "poses":
        for seed in held_out.POSE_SEEDS:
            case, turn = volume_case(scanned_head(held_out.SUBJECT), seed), np.eye(4)
            turn[:3, :3] = Rotation.random(random_state=seed).as_matrix()
            pet = replace(case.pet, grid=Grid(case.pet.grid.shape, turn @ case.pet.grid.voxel_to_world))
            yield replace(case, pet=pet, truth=turn @ case.truth)
    elif name == "harvard":
        folder = DATA / "volumes" / "harvard"
        mri, pet, moved = (read_image(folder / f"{stem}.nii.gz") for stem in ("mri", "pet", "pet_moved"))
        yield VolumeCase(mri, moved, matrix_of(sitk.ReadTransform(folder / "pet_moved.tfm")), brain_points(pet))
        yield from (moved_case(mri, pet, np.random.RandomState(n), ("usual", "wide")[n % 2]) for n in range(10))
    else:
        yield from (volume_case(scanned_head(held_out.SUBJECT), seed, name) for seed in held_out.VOLUME_SEEDS[name])


def main(
    name: str,
    method: Annotated[list[str] | None, typer.Option(help="HRNet, elastix, SimpleITK, ANTs, NiftyReg")] = None,
    most: Annotated[int | None, typer.Option(help="Use only the first cases.")] = None,
) -> None:
    for label in method or ["HRNet", *(peer for peer in installed_volume_peers() if peer in ("elastix", "NiftyReg"))]:
        errors, ends, suspects = [], [], 0
        for case in islice(cases_of(name), most):
            if label == "HRNet":
                result = Registrar(fallback=False)(case.mri, case.pet)
                mapping, suspects = result.mapping, suspects + (not result.quality.is_good)
            else:
                mapping = volume_peer(label, case.mri, case.pet)[0]
            errors.append(case.error_mm(mapping))
            ends.append(np.linalg.inv(case.truth) @ mapping.matrix)
        figures = {
            "cases": len(errors),
            "first": errors[0],
            "mean": np.mean(errors),
            "median": np.median(errors),
            "worst": max(errors),
        }
        figures |= {"over 2 mm": sum(error > 2 for error in errors)} | (
            {"fallbacks": suspects} if label == "HRNet" else {}
        )
        if name == "harvard" and len(ends) > 1:
            gaps = (np.linalg.norm(move_points(a - b, case.brain), axis=0).mean() for a, b in combinations(ends, 2))
            figures["greatest gap between starts"] = max(gaps)
        show(f"{name}, {label}", figures)


if __name__ == "__main__":
    typer.run(main)
