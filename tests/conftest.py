import os
from pathlib import Path

import numpy as np
import pytest

import monai_hrnet
from monai_hrnet.cli.main import run_command
from monai_hrnet.simulation.cases import aligned_slices, volume_case
from monai_hrnet.simulation.head import draw_head
from monai_hrnet.simulation.phantom import phantom_anatomy
from tests.support import Scene, freesurfer_labels, save_picture


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("MONAI_HRNET_DATA"):
        pytest.skip("MONAI_HRNET_DATA is not set")
    return Path(os.environ["MONAI_HRNET_DATA"])


@pytest.fixture(scope="session")
def anatomy():
    return phantom_anatomy()


@pytest.fixture(scope="session")
def head(anatomy):
    return draw_head(anatomy, np.random.RandomState(1), disease=0)


@pytest.fixture(scope="session")
def scene(head, tmp_path_factory):
    """A 1.5 mm MRI and a moved PET, in memory and as files."""
    folder = tmp_path_factory.mktemp("scene")
    scene = Scene.of(volume_case(head, seed=5), folder)
    scene.mri.to_filename(scene.mri_path)
    scene.pet.to_filename(scene.pet_path)
    return scene


@pytest.fixture(scope="session")
def result(scene):
    return monai_hrnet.register(scene.mri_path, scene.pet_path)


@pytest.fixture(scope="session")
def saved(result, tmp_path_factory):
    return result.save(tmp_path_factory.mktemp("saved") / "out")


@pytest.fixture(scope="session")
def aseg(head):
    return freesurfer_labels(head)


@pytest.fixture(scope="session")
def slices(head):
    """Six aligned (MRI, PET) pictures, coronal and axial."""
    pairs = aligned_slices(head, 0)
    return [pairs[n] for n in (25, 24, 26, 14, 15, 16)]


@pytest.fixture(scope="session")
def slice_folder(slices, tmp_path_factory):
    folder = tmp_path_factory.mktemp("slices")
    for n, pair in enumerate(slices[:3]):
        for side, picture in zip(("fixed", "moving"), pair, strict=True):
            save_picture(folder / side / f"{n}.png", picture)
    return folder


@pytest.fixture
def cli(capsys):
    """Runs the command line, and gives its exit code and what it printed as errors."""

    def call(*arguments):
        capsys.readouterr()
        code = run_command([str(argument) for argument in arguments])
        return code, capsys.readouterr().err

    return call
