"""What the benchmarks share: the data, simulated cases, and printing."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter

from monai_hrnet.evaluation.cases import ProtocolCases
from monai_hrnet.evaluation.moved_volumes import moved_case
from monai_hrnet.geometry.grid import Grid, move_points, translation
from monai_hrnet.geometry.misalignment import cubic_noise
from monai_hrnet.intensity.palettes import invert_palette
from monai_hrnet.io.formats import stem
from monai_hrnet.io.image import Image
from monai_hrnet.io.pair_folder import list_pairs
from monai_hrnet.io.palettes import read_palette
from monai_hrnet.io.pictures import from_pixels, to_pixels
from monai_hrnet.io.read import read_image
from monai_hrnet.simulation.anatomy import load_anatomy
from monai_hrnet.simulation.cases import VolumeCase, aligned_slices, volume_case
from monai_hrnet.simulation.clinic import ClinicalCase, clinical_case
from monai_hrnet.simulation.head import Head, add_lesion, draw_head, real_head
from monai_hrnet.simulation.pet import TRACERS

COMMAND = [sys.executable, "-m", "monai_hrnet"]
DATA = Path(os.environ["MONAI_HRNET_DATA"])
PALETTE = DATA / "pet_mri" / "pet_palette.csv"


@cache
def scanned_head(subject: str) -> Head:
    return real_head(load_anatomy(DATA / "brains" / subject))


def simulated_pairs(subject: str, seeds: Iterable[int]) -> list[tuple[Image, Image]]:
    pairs = [pair for seed in seeds for pair in aligned_slices(scanned_head(subject), seed)]
    return [(from_pixels(mri, f"{n}.png"), from_pixels(pet, f"{n}.png")) for n, (mri, pet) in enumerate(pairs)]


def atlas_cases(split: str, protocol: str, **options: Any) -> ProtocolCases:
    return ProtocolCases(DATA / "pet_mri" / split, "pet", protocol, PALETTE, **options)


def degraded_val_pairs(count: int) -> list[tuple[Image, Image]]:
    """`val` is one clean person. Clinical pairs have thick MRI slices, a PET from a few mm away, defects and noise."""
    pairs, palette, random = list_pairs(DATA / "pet_mri" / "val"), read_palette(PALETTE), np.random.RandomState(0)
    inner = [n for n in range(12, len(pairs) - 12) if pairs[n - 12][0].name[0] == pairs[n + 12][0].name[0]]
    degraded = []
    for n in random.choice(inner, count, replace=False):
        mri = np.mean([to_pixels(read_image(pairs[n + step][0])) for step in (-1, 0, 1)], 0)
        pet = invert_palette(to_pixels(read_image(pairs[n + random.choice([-3, -2, 2, 3])][1])) / 255, palette)
        defects, noise = (cubic_noise(random, 1, knots, pet.shape)[0, 0].numpy() for knots in (9, 40))
        pet = gaussian_filter(pet, random.uniform(0, 2.5)) * np.exp(0.15 * defects + random.uniform(0, 0.1) * noise)
        pictures = mri, 255 * pet / pet.max()
        degraded.append(tuple(from_pixels(picture.round().astype(np.uint8), f"{n}.png") for picture in pictures))
    return degraded


def clinical_cases(seeds: Iterable[int]) -> Iterator[ClinicalCase]:
    """On the held-out heads in turn, each drawn anew every ten cases."""
    anatomies = [load_anatomy(path) for path in sorted((DATA / "heads" / "test").iterdir())]
    for number, seed in enumerate(seeds):
        if number % 20 == 0:
            heads = [draw_head(anatomy, np.random.RandomState([seed, n])) for n, anatomy in enumerate(anatomies)]
        yield clinical_case(heads[number % len(heads)], seed)


def real_volumes(split: str) -> dict[str, VolumeCase]:
    """The SPECT patients, named `case-NN`, and the tracers, each moved by one draw of `usual`."""
    pairs = list_pairs(DATA / "spect_mri" / split)
    pairs += [(DATA / "tracers" / "mri.nii.gz", path) for path in sorted((DATA / "tracers" / split).iterdir())]
    if split == "val":
        pairs.append(tuple(DATA / "volumes" / "harvard" / f"{name}.nii.gz" for name in ("mri", "pet")))
    return {
        stem(pet): moved_case(read_image(mri), read_image(pet), np.random.RandomState(n), "usual")
        for n, (mri, pet) in enumerate(pairs)
    }


def hard_case(subject: str, seed: int) -> VolumeCase:
    """A `wide` draw with any tracer and hot glands. Half have a lesion, a third a hot neck, and a third are cut."""
    random, head = np.random.RandomState([seed, 1]), scanned_head(subject)
    tissue = head.tissue.copy()
    if random.rand() < 0.5:
        add_lesion(tissue, random)
    case = volume_case(Head(tissue, head.t1), seed, "wide", list(TRACERS)[seed % len(TRACERS)], foci=True)
    values, grid, kind = case.pet.reference, case.pet.grid, random.randint(3)
    if kind == 0:
        values = np.pad(values, ((0, 0), (0, 0), (55, 0)))
        grid = Grid(values.shape, grid.voxel_to_world @ translation(np.array([0, 0, -55])))
        x, y, z = move_points(np.linalg.inv(case.truth), grid.points())
        neck = (np.hypot(x, y + 10) < 55) & (z < -85) & (z > -235)
        values = values + neck * np.float32(random.uniform(0.4, 1.2) * np.percentile(values, 99.5))
    elif kind == 1:
        first, last = (0, random.randint(60, 70)) if random.rand() < 0.5 else (random.randint(30, 42), 90)
        values = values[..., first:last]
        grid = Grid(values.shape, grid.voxel_to_world @ translation(np.array([0, 0, first])))
    return VolumeCase(case.mri, Image.from_frames("the PET", grid, [values]), case.truth, case.brain)


def timed(call: Callable[[], Any], repeats: int = 1) -> float:
    """The median, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def run_measured(command: list[Any]) -> dict[str, Any]:
    """A new process's time, peak memory and exit code. A small go-between keeps our own memory out of its peak."""
    go_between = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "code = subprocess.run(sys.argv[1:], capture_output=True).returncode;"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, code)"
    )
    seconds, kilobytes, code = subprocess.check_output([sys.executable, "-c", go_between, *command]).split()
    return {"seconds": float(seconds), "GB": int(kilobytes) * 1024 / 1e9, "exit": int(code)}


def show(label: str, figures: Mapping[str, Any]) -> None:
    cells = (
        f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}" for name, value in figures.items()
    )
    print(f"{label}: {', '.join(cells)}", flush=True)
