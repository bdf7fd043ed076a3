import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from monai_hrnet.results import saving
from tests.support import assert_one_line, nifti, save_picture, values_of


def bad_file(kind, scene, folder):
    path = folder / "bad.nii.gz"
    if kind == "truncated":
        path.write_bytes(scene.pet_path.read_bytes()[:100_000])
    elif kind == "empty":
        path.touch()
    elif kind == "damaged":
        path.write_text("not an image")
    elif kind == "constant":
        nifti(np.ones((30, 30, 30), np.float32), np.eye(4)).to_filename(path)
    elif kind == "2D":
        path = save_picture(folder / "bad.png", np.eye(64, dtype=np.uint8))
    elif kind == "too large":
        header = scene.pet.header.copy()
        header.set_data_shape((30000, 30000, 30000))
        (path := folder / "bad.nii").write_bytes(header.binaryblock + bytes(100))
    return path


@pytest.mark.parametrize("kind", ["truncated", "empty", "damaged", "constant", "2D", "too large", "no such file"])
def test_a_bad_file_gets_one_line_and_leaves_nothing(cli, scene, tmp_path, kind):
    path = bad_file(kind, scene, tmp_path)
    assert_one_line(cli("register", scene.mri_path, path, "-o", tmp_path / "out"), 1, path, kind)
    assert set(tmp_path.iterdir()) <= {path}


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        (["--transform", "warp"], "hybrid"),
        (["--task", "ct"], "rgb-sar"),
        (["--plane", "z"], "axial"),
        (["--device", "abacus"], "cpu"),
        (["--nope"], "--nope"),
        (["--task", "rgb-ir"], "pictures"),
    ],
)
def test_a_wrong_call_gets_one_line(cli, scene, tmp_path, flags, word):
    assert_one_line(cli("register", scene.mri_path, scene.pet_path, "-o", tmp_path / "out", *flags), 2, word)


def test_an_earlier_result_is_replaced_only_on_request_and_whole(cli, slice_folder, tmp_path):
    call = "register", slice_folder / "fixed/0.png", slice_folder / "moving/0.png", "-o", tmp_path
    assert cli(*call)[0] == 0
    (tmp_path / "mine.txt").touch()
    assert_one_line(cli(*call), 2, "--overwrite")
    assert cli(*call, "--overwrite", "--transform", "rigid")[0] == 0
    assert {path.name for path in tmp_path.iterdir()} == {
        "mine.txt",
        "registered.png",
        "transform.tfm",
        "quality.json",
        "result.json",
        "report.html",
        "thumbnail.jpg",
    }


def test_inputs_are_never_overwritten(cli, scene, tmp_path):
    pet = shutil.copy(scene.pet_path, tmp_path / "pet.nii.gz")
    assert_one_line(cli("register", scene.mri_path, pet, "-o", tmp_path), 2, "holds the input")
    pet = pet.rename(tmp_path / "registered.nii.gz")
    assert_one_line(cli("register", scene.mri_path, pet, "-o", tmp_path, "--overwrite"), 2, "never overwritten")
    np.testing.assert_array_equal(values_of(pet), values_of(scene.pet))


def test_a_failure_while_writing_leaves_the_earlier_result(cli, slice_folder, tmp_path, monkeypatch):
    call = "register", slice_folder / "fixed/0.png", slice_folder / "moving/0.png", "-o", tmp_path
    cli(*call)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def disk_full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(saving, "write_record", disk_full)
    assert_one_line(cli(*call, "--overwrite", "--transform", "rigid"), 1, "No space")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_suspect_result_is_written_and_exits_3(cli, slices, tmp_path):
    paths = save_picture(tmp_path / "f.png", slices[0][0]), save_picture(tmp_path / "m.png", slices[4][1])
    assert_one_line(cli("register", *paths, "-o", tmp_path / "o"), 3, "suspect")
    assert json.loads((tmp_path / "o" / "quality.json").read_text())["verdict"] == "suspect"
    assert cli("apply", tmp_path / "o", paths[1], "-o", tmp_path / "again.png")[0] == 3


def test_slow_imports_wait_until_they_are_needed(slice_folder, tmp_path):
    script = """
import sys
from monai_hrnet.cli.main import run_command
run_command(["--help"])
assert not {"torch", "numpy"} & set(sys.modules)
assert run_command(sys.argv[1:]) == 0
assert not {"monai", "matplotlib", "SimpleITK", "torch._dynamo"} & set(sys.modules)
"""
    call = "register", slice_folder / "fixed/0.png", slice_folder / "moving/0.png", "-o", tmp_path / "o"
    subprocess.run([sys.executable, "-c", script, *call], check=True)
