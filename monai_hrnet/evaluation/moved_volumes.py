"""Evaluation on aligned volumes: the PET is moved rigidly, and resampled as a scanner would give it."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from monai_hrnet.evaluation.case_slices import CaseSlices
from monai_hrnet.evaluation.measure import Row
from monai_hrnet.geometry.grid import move_points
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.geometry.misalignment import draw_rigid_motion
from monai_hrnet.intensity.normalise import display_window
from monai_hrnet.io.formats import stem
from monai_hrnet.io.image import Image
from monai_hrnet.io.pair_folder import list_pairs
from monai_hrnet.io.read import read_image
from monai_hrnet.results.registration import Registrar
from monai_hrnet.simulation.cases import VolumeCase, brain_mask, scan_pet


def brain_points(pet: Image) -> np.ndarray:
    mask = brain_mask(pet.reference / display_window(pet.reference)[1])
    return move_points(pet.grid.voxel_to_world, np.argwhere(mask)[::17].T.astype(float))


def moved_case(mri: Image, pet: Image, random: np.random.RandomState, protocol: str) -> VolumeCase:
    brain = brain_points(pet)
    truth = draw_rigid_motion(random, protocol, brain.mean(1))
    return VolumeCase(mri, scan_pet(pet.reference, truth, pet.grid, brain.mean(1)), truth, brain)


def measure_volumes(
    folder: Path, registrar: Registrar, protocol: str, draws: int, seed: int
) -> Iterator[tuple[Row, CaseSlices]]:
    for number, paths in enumerate(list_pairs(folder)):
        mri, pet = (read_image(path, registrar.orientation) for path in paths)
        for draw in range(draws):
            case = moved_case(mri, pet, np.random.RandomState([seed, number, draw]), protocol)
            start = time.perf_counter()
            result = registrar(case.mri, case.pet)
            row = {
                "pair": stem(paths[1]),
                "draw": draw,
                "seconds": time.perf_counter() - start,
                "TRE_before": case.error_mm(PointMapping(np.eye(4))),
                "TRE": case.error_mm(result.mapping),
                "verdict": result.quality.verdict,
                "expected_error": result.quality.expected_error,
                "method": result.quality.method,
            }
            yield row, CaseSlices(case, {"HRNet": result.mapping}, registrar.plane)
