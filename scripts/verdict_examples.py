"""What the shipped verdicts are fitted on: right pairs and strangers, from the training heads and the `val` splits."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from benchmarks.cameras import camera_cases
from benchmarks.common import DATA, atlas_cases, degraded_val_pairs, real_volumes, simulated_pairs
from monai_hrnet.alignment.head_scan import prepare_head
from monai_hrnet.alignment.pictures import best_try
from monai_hrnet.alignment.poses import by_crowns
from monai_hrnet.alignment.volume_aligner import VolumeAligner
from monai_hrnet.bundles.models import Model
from monai_hrnet.evaluation.cases import ProtocolCases
from monai_hrnet.geometry.fits import about_centre, rotation_about
from monai_hrnet.geometry.grid import Grid, upright_grid
from monai_hrnet.geometry.mapping import PointMapping, Resampler
from monai_hrnet.io.image import Image
from monai_hrnet.io.pair_folder import list_pairs
from monai_hrnet.io.pictures import from_pixels
from monai_hrnet.simulation.anatomy import load_anatomy
from monai_hrnet.simulation.cases import VolumeCase
from monai_hrnet.simulation.clinic import clinical_case
from monai_hrnet.simulation.head import draw_head
from monai_hrnet.simulation.phantom import phantom_anatomy
from monai_hrnet.training.calibration import (
    MIRRORED,
    OWN,
    STRANGER,
    Example,
    folder_examples,
    picture_example,
    volume_examples,
)

LOOKALIKE_WEIGHT = 1.25  # passing a stranger's slice is worse than doubting a right one
REAL_WEIGHT = 3.0  # real scans are few, and count for more than our own simulator


def _upside_down(pet: Image) -> Image:
    turn = about_centre(rotation_about(np.array([np.pi, 0, 0])), np.zeros(3), pet.grid.centre)
    return replace(pet, grid=Grid(pet.grid.shape, turn @ pet.grid.voxel_to_world))


def _lookalike(model: Model, mri: Image, pet: Image) -> Image:
    """A stranger's PET, stretched to this head's size and proportions."""
    scans = prepare_head(mri, False), prepare_head(pet, True)
    aligner = VolumeAligner(model.network, scans[0])
    rough = aligner.initialise(scans[1], by_crowns(*scans))
    matrix = aligner.iterate(scans[1], rough.matrix, aligner.few, 0.5, 3, rigid=False).matrix
    return replace(pet, grid=Grid(pet.grid.shape, np.linalg.inv(matrix) @ pet.grid.voxel_to_world))


def volumes(model: Model, draws: int) -> Iterator[Example]:
    subjects = [*sorted((DATA / "heads" / "train").iterdir()), *(DATA / "brains" / f"sub-000{n}" for n in (2, 3))]
    # Phantoms differ only in their folds, so they are the hardest strangers of all.
    anatomies = chain(map(load_anatomy, subjects), map(phantom_anatomy, range(100, 104)))
    others: list[Image] = []
    for number, anatomy in enumerate(anatomies):
        head = draw_head(anatomy, np.random.RandomState(number))
        cases = [clinical_case(head, 100 * number + draw) for draw in range(draws)]
        for draw, case in enumerate(cases):
            stranger = others[draw] if others else _upside_down(case.pet)
            if others and draw % 3 == 1:
                stranger = _lookalike(model, case.mri, stranger)
            yield from volume_examples(model.network, case, [stranger])
        others = [case.pet for case in cases]
    real = real_volumes("val")
    patients = [case.pet for name, case in real.items() if name.startswith("case")]
    for name, case in real.items():
        strangers = [pet for pet in patients if pet is not case.pet] if name.startswith("case") else []
        for example in volume_examples(model.network, case, strangers):
            # An atlas's alignment is itself some millimetres off, so these teach nothing about the error.
            # A group's mean is no more one side's than the other's.
            if example.kind != MIRRORED or name.startswith("case"):
                yield replace(
                    example, error=np.nan, weight=example.weight * (REAL_WEIGHT if example.kind == OWN else 1)
                )


def _slice_of(image: Image, matrix: np.ndarray, centre: np.ndarray, axis: int) -> Image:
    grid = upright_grid(centre, tuple(1 if other == axis else 256 for other in range(3)), 0.875)
    values = np.rot90(Resampler(PointMapping(matrix), image.grid, grid)(image.reference)[0].squeeze())
    return from_pixels(np.rint(255 * (values / (np.percentile(values, 99.8) + 1e-9)).clip(0, 1)).astype(np.uint8), "")


def _slice_examples(
    model: Model, case: VolumeCase, other: VolumeCase, axis: int, random: np.random.RandomState
) -> Iterator[Example]:
    """One MRI with its own PET and with a stranger's, so that nothing about the MRI alone can tell them apart."""
    offset, seed = random.uniform(-38, 45) * np.eye(3)[axis], random.randint(1000)
    mri = _slice_of(case.mri, np.eye(4), case.brain.mean(1) + offset, axis)
    for kind, source, slip_mm in ((OWN, case, random.choice([0, 0, 1.5, 3])), (STRANGER, other, 0)):
        pet = _slice_of(source.pet, source.truth, source.brain.mean(1) + offset + slip_mm * np.eye(3)[axis], axis)
        if all((next(image.frames()) > 25).mean() > 0.05 for image in (mri, pet)):
            (moved,) = ProtocolCases([(mri, pet)], "pet", seed=seed)
            yield picture_example(model, moved, kind, 1 if kind == OWN else LOOKALIKE_WEIGHT)


def _clinical_slices(model: Model, draws: int) -> Iterator[Example]:
    random, others = np.random.RandomState(0), []
    for number, path in enumerate(sorted((DATA / "heads" / "train").iterdir())):
        head = draw_head(load_anatomy(path), np.random.RandomState(number))
        cases = [clinical_case(head, 100 * number + draw) for draw in range(max(1, draws // 5))]
        for case, other in zip(cases, others, strict=False):
            for axis in (0, 1, 2, 2):
                yield from _slice_examples(model, case, other, axis, random)
        others = cases


def patients_slices(model: Model, draws: int) -> Iterator[Example]:
    """The only real slices of more than one person. Their atlas is too far off to teach the error."""
    random, patients = np.random.RandomState(1), [case for name, case in real_volumes("val").items() if "case" in name]
    for number, case in enumerate(patients):
        for _ in range(draws):
            examples = _slice_examples(model, case, patients[number - 1], 2, random)
            yield from (replace(one, error=np.nan) for one in examples)


def slices(model: Model, draws: int) -> Iterator[Example]:
    yield from _clinical_slices(model, draws)
    yield from patients_slices(model, draws)
    own, other = (simulated_pairs(f"sub-000{n}", range(max(1, draws // 8))) for n in (2, 3))
    degraded = degraded_val_pairs(8 * draws)
    for seed, protocol in enumerate(("hybrid", "wide")):
        sets = [ProtocolCases(pairs, "pet", protocol, seed=seed) for pairs in (degraded, (own, other)[seed])]
        for cases in (*sets, atlas_cases("val", protocol, seed=seed, most=6 * draws)):
            yield from (picture_example(model, case) for case in cases)
    val, scenes = atlas_cases("val", "hybrid").pairs, list_pairs(DATA / "rgb_nir" / "val")
    lookalikes = [(mri, pet) for (mri, _), (_, pet) in zip(own, other, strict=True)]
    strangers = [(val[20 + 3 * n][0], own[21 + n % 7][1]) for n in range(20)]
    strangers += [(val[20 + 5 * n][0], scene) for n, (_, scene) in enumerate(scenes)]
    for pairs, weight in ((lookalikes, 1.5 * LOOKALIKE_WEIGHT), (strangers, 1.5)):
        for pair in pairs:
            (case,) = ProtocolCases([pair], "pet", other_scene=True)
            yield picture_example(model, case, STRANGER, weight)
    for case in atlas_cases("val", "hybrid", other_scene=True, most=5 * draws):
        yield picture_example(model, case, STRANGER, 0.5)


def photographs(model: Model, draws: int) -> Iterator[Example]:
    # There are too few scenes in `val` alone. The network has seen those in `train`, so they count for less.
    for split, weight in (("val", 1.0), ("train", 0.5)):
        examples = folder_examples(model, DATA / model.task.replace("-", "_") / split, 4 * draws, stranger_weight=1)
        yield from (replace(one, weight=weight) for one in examples)
        for case in camera_cases(model.task, "anywhere", split, draws):
            best = best_try(model.network, case.fixed, case.moving, model.settings)
            error_px = case.error_px(best.aligner.mapping(best.last, "hybrid", in_tiles=True))
            yield Example(
                OWN, best.evidence, error_px / (best.aligner.px * np.linalg.norm(case.views[0][:2, 0])), weight
            )
