"""Builders that several tests share."""

import copy
import csv
import json
import sys
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import PIL.Image
import torch
from scipy.ndimage import gaussian_filter

from monai_hrnet.evaluation.measure import flow_of
from monai_hrnet.geometry.flows import length, sample
from monai_hrnet.geometry.grid import Grid, move_points, upright_grid
from monai_hrnet.geometry.mapping import PointMapping, Resampler
from monai_hrnet.geometry.misalignment import PROTOCOLS, draw_misalignment, rigid_matrix
from monai_hrnet.simulation.anatomy import Tissue
from monai_hrnet.simulation.cases import HEAD_GRID

TWO_PROCESSES = [
    sys.executable,
    "-m",
    "torch.distributed.run",
    "--standalone",
    "--local-addr=127.0.0.1",
    "--nproc-per-node=2",
]
ROOT = Path(__file__).parents[1]


def nifti(values, affine):
    image = nib.Nifti1Image(values, affine)
    image.set_qform(affine, 1)
    image.set_sform(affine, 1)
    return image


def values_of(image):
    return np.asarray((nib.load(image) if isinstance(image, Path) else image).dataobj)


def grid_of(image):
    return Grid(image.shape[:3], image.affine)


def regridded(image, grid):
    return nifti(Resampler(PointMapping(np.eye(4)), grid_of(image), grid)(values_of(image))[0], grid.voxel_to_world)


def ball(image, centre, radius):
    return np.linalg.norm(np.moveaxis(grid_of(image).points(), 0, -1) - centre, axis=-1) <= radius


def random_grid(random, shape=(12, 14, 10)):
    """Rotated and anisotropic."""
    pose = rigid_matrix(random.uniform(-40, 40, 3), random.uniform(-5, 5, 3), np.zeros(3))
    return Grid(shape, pose @ upright_grid(np.zeros(3), shape, random.uniform(1, 3, 3)).voxel_to_world)


@dataclass
class Scene:
    mri: nib.Nifti1Image
    pet: nib.Nifti1Image
    truth: np.ndarray
    brain: np.ndarray
    mri_path: Path
    pet_path: Path

    @classmethod
    def of(cls, case, folder):
        mri, pet = (nifti(image.reference, image.grid.voxel_to_world) for image in (case.mri, case.pet))
        mri = regridded(mri, upright_grid(np.array([0, 5, -15]), (120, 150, 136), 1.5))
        return cls(mri, pet, case.truth, case.brain, folder / "mri.nii.gz", folder / "pet.nii.gz")

    def distance(self, mapping, matrix=None):
        """In mm over the brain, from `matrix` or else the truth."""
        wanted = move_points(self.truth if matrix is None else matrix, self.brain)
        return np.linalg.norm(mapping(self.brain) - wanted, axis=0).mean()

    def pet_with(self, values):
        return nifti(values, self.pet.affine)


def freesurfer_labels(head, pose=None):
    """A head's brain in FreeSurfer's numbering, with the head moved by `pose`."""
    left, right = np.zeros((2, len(Tissue)), np.uint8)
    left[1:10], right[1:10] = (2, 3, 8, 10, 11, 13, 17, 16, 4), (41, 42, 47, 49, 50, 52, 53, 16, 43)
    labels = np.concatenate([left[head.tissue[:96]], right[head.tissue[96:]]])
    return nifti(labels, (np.eye(4) if pose is None else pose) @ HEAD_GRID.voxel_to_world)


def write_nifti(path, image, **sidecar):
    path.parent.mkdir(parents=True, exist_ok=True)
    copy.copy(image).to_filename(path)  # a shared image would keep the name, and with it this sidecar
    if sidecar:
        path.with_name(path.name.split(".")[0] + ".json").write_text(json.dumps(sidecar))
    return path


def series_of(image, factors):
    return nifti(values_of(image)[..., None] * np.float32(factors), image.affine)


def save_picture(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(pixels).save(path, **options)
    return path


def misaligned(pixels, seed=0, protocol="hybrid"):
    """The moved picture and the true flow."""
    drawn = draw_misalignment(np.random.RandomState(seed), PROTOCOLS[protocol], pixels.shape[:2])
    planes = torch.from_numpy(np.atleast_3d(pixels).astype(np.float32)).permute(2, 0, 1)[None]
    moved = sample(planes, drawn.source, padding="border")[0].permute(1, 2, 0).squeeze().round().numpy()
    return moved.astype(pixels.dtype), drawn.flow


def picture_error(result, true_flow, mask):
    return float(length(flow_of(result.mapping, result.fixed) - true_flow)[0, 0][torch.from_numpy(mask.copy())].mean())


def landscape(shape, seed=0):
    """An RGB picture with edges at many scales."""
    random = np.random.RandomState(seed)
    layers = [(gaussian_filter(random.randn(*shape), sigma) > 0)[..., None] * random.rand(3) for sigma in (2, 4, 8, 16)]
    picture = gaussian_filter(sum(layers), (0.7, 0.7, 0))
    return (255 * picture / picture.max()).astype(np.uint8)


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


def assert_one_line(outcome, code, *words):
    assert outcome[0] == code, outcome
    assert outcome[1].count("\n") == 1, outcome[1]
    for word in words:
        assert str(word) in outcome[1]
