import json
import shutil
import subprocess
import sys
import time

import numpy as np
import torch

from monai_hrnet.bundles.models import load_model
from tests.support import TWO_PROCESSES, assert_one_line, nifti, read_rows, values_of

SHORT = ["--steps-per-epoch", "2", "--batch-size", "2", "--device", "cpu"]


def test_a_killed_run_resumes_and_makes_a_usable_bundle(cli, slice_folder, tmp_path):
    for split in ("train", "val"):
        shutil.copytree(slice_folder, tmp_path / "data" / split)
    call = ["train", tmp_path / "data", "-o", bundle := tmp_path / "bundle", "--epochs", "4", *SHORT]
    process = subprocess.Popen([sys.executable, "-m", "monai_hrnet", *call])
    while not (bundle / "checkpoint.pt").exists() and process.poll() is None:
        time.sleep(0.02)
    process.kill()
    process.wait()
    assert not (bundle / "configs").exists()
    # A run that started again from nothing would lose this mark.
    saved = torch.load(bundle / "checkpoint.pt", weights_only=True)
    saved["history"][0]["loss"] = 1234.0
    torch.save(saved, bundle / "checkpoint.pt")
    assert cli(*call)[0] == 0
    rows = read_rows(bundle / "training.csv")
    assert [row["epoch"] for row in rows] == list("1234")
    assert float(rows[0]["loss"]) == 1234
    unbroken = tmp_path / "unbroken"
    assert cli("train", tmp_path / "data", "-o", unbroken, "--epochs", "4", *SHORT)[0] == 0
    torch.testing.assert_close(*(load_model(bundle=one).network.state_dict() for one in (bundle, unbroken)))
    assert load_model(bundle=bundle).settings.judges["picture"] != load_model().settings.judges["picture"]
    assert load_model(bundle=bundle).weights_id != load_model().weights_id
    assert cli(
        "register",
        slice_folder / "fixed/0.png",
        slice_folder / "moving/0.png",
        "-o",
        tmp_path / "o",
        "--bundle",
        bundle,
    )[0] in (0, 3)
    assert (
        json.loads((tmp_path / "o" / "result.json").read_text())["settings"]["weights"]
        == load_model(bundle=bundle).weights_id
    )
    assert_one_line(cli(*call, "--from-scratch"), 2, "--overwrite")


def test_two_processes_train_one_bundle_from_nothing(slice_folder, tmp_path):
    call = [
        "train",
        slice_folder,
        "-o",
        tmp_path / "bundle",
        "--task",
        "rgb-tir",
        "--from-scratch",
        "--epochs",
        "2",
        *SHORT,
    ]
    subprocess.run([*TWO_PROCESSES, "-m", "monai_hrnet", *call], check=True)
    assert load_model(bundle=tmp_path / "bundle").task == "rgb-tir"
    assert len(read_rows(tmp_path / "bundle" / "training.csv")) == 2


def test_volumes_can_be_trained_on_and_evaluated(cli, scene, tmp_path):
    aligned = nifti(values_of(scene.pet), np.linalg.inv(scene.truth) @ scene.pet.affine)
    for side, image in (("fixed", scene.mri), ("moving", aligned)):
        (tmp_path / "data" / side).mkdir(parents=True)
        image.to_filename(tmp_path / "data" / side / "a.nii")
    assert cli("train", tmp_path / "data", "-o", tmp_path / "bundle", "--epochs", "1", *SHORT)[0] == 0
    assert cli("evaluate", tmp_path / "data", "-o", tmp_path / "e", "--bundle", tmp_path / "bundle")[0] == 0
    (row,) = read_rows(tmp_path / "e" / "pairs.csv")
    assert float(row["TRE"]) < 1.5 < 5 < float(row["TRE_before"])
    assert load_model(bundle=tmp_path / "bundle").settings.judges["volume"] != load_model().settings.judges["volume"]


def test_every_unusable_file_is_named_before_training(cli, slice_folder, tmp_path):
    data = shutil.copytree(slice_folder, tmp_path / "data")
    (data / "moving/0.png").unlink()
    (data / "fixed/2.png").write_text("corrupt")
    assert_one_line(cli("train", data, "-o", tmp_path / "bundle"), 1, "fixed/0.png has no partner", "fixed/2.png")
    assert not (tmp_path / "bundle").exists()


def test_a_finished_run_keeps_its_edits_and_notices_new_data(cli, slice_folder, tmp_path):
    data, card = shutil.copytree(slice_folder, tmp_path / "data"), tmp_path / "bundle" / "docs" / "README.md"
    call = "train", data, "-o", tmp_path / "bundle", *SHORT, "--epochs"
    assert cli(*call, "1")[0] == 0
    card.write_text("My card")
    assert cli(*call, "1")[0] == 0
    assert_one_line(cli(*call, "2"), 2, "README.md has been changed")
    assert card.read_text() == "My card"
    shutil.copy(data / "moving/1.png", data / "moving/0.png")
    assert_one_line(cli(*call, "1"), 2, "other pairs")


def test_a_projects_licence_is_never_replaced(cli, slice_folder, tmp_path):
    (tmp_path / "LICENSE").write_text("Mine")
    assert_one_line(cli("train", slice_folder, "-o", tmp_path, "--overwrite"), 2, "LICENSE")
    assert_one_line(cli("bundle", "hrnet_rgb", "-o", tmp_path, "--overwrite"), 2, "LICENSE")
    assert (tmp_path / "LICENSE").read_text() == "Mine"
