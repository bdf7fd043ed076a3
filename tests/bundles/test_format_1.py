"""Bundles that the first release wrote."""

import json
import shutil

import pytest
import torch
import yaml
from monai.bundle import create_workflow, load, run

from monai_hrnet.bundles import build_network
from monai_hrnet.bundles.models import load_model
from tests.support import ROOT

STORED = ROOT / "tests" / "stored"
PAIR = {"fixed": str(STORED / "inputs_1" / "mri.png"), "moving": str(STORED / "inputs_1" / "pet.png")}

pytestmark = pytest.mark.filterwarnings("ignore::monai_hrnet.SuspectResultWarning")


def weights_in(folder):
    return json.loads((folder / "result.json").read_text())["settings"]["weights"]


def test_an_old_bundle_opens_as_it_is_with_its_own_weights(cli, tmp_path):
    # Three steps taught it nothing, and its verdict says so.
    assert cli("register", *PAIR.values(), "-o", tmp_path, "--bundle", STORED / "bundle_1")[0] == 3
    assert weights_in(tmp_path) == "44204a63397ceefa"


def test_training_goes_on_from_an_old_bundle(cli, slice_folder, tmp_path):
    short = "--epochs", "1", "--steps-per-epoch", "2", "--batch-size", "2"
    assert cli("train", slice_folder, "-o", tmp_path / "new", "--bundle", STORED / "bundle_1", *short)[0] == 0
    assert len(load("new", bundle_dir=tmp_path, device="cpu").hppm.heads) == 3


def test_an_upgraded_bundle_runs_under_monai_and_keeps_its_settings(cli, tmp_path):
    bundle = shutil.copytree(STORED / "bundle_1", tmp_path / "old")
    for name, old, new in (("inference", "transform: null", "transform: rigid"), ("train", "epochs: 64", "epochs: 7")):
        path = bundle / "configs" / f"{name}.yaml"
        path.write_text(path.read_text().replace(old, new))
    before, edited = load_model(bundle=bundle).settings, (bundle / "configs" / "train.yaml").read_text()
    for _ in range(2):
        assert cli("bundle", "--upgrade", bundle)[0] == 0
    assert json.loads((bundle / "configs" / "metadata.json").read_text())["format_version"] == 2
    assert (bundle / "configs_format_1" / "train.yaml").read_text() == edited
    assert load_model(bundle=bundle).settings == before
    assert yaml.safe_load((bundle / "configs" / "train.yaml").read_text())["epochs"] == 7
    run(config_file=str(bundle / "configs" / "inference.yaml"), output_dir=str(tmp_path / "out"), **PAIR)
    assert weights_in(tmp_path / "out") == "44204a63397ceefa"
    assert not (tmp_path / "out" / "displacement.nii.gz").exists()
    assert create_workflow(config_file=str(bundle / "configs" / "train.yaml")).trainer.state.max_epochs == 7


def test_an_old_fusion_bundle_opens_and_upgrades(cli, tmp_path):
    bundle = shutil.copytree(STORED / "fusion_1", tmp_path / "old")
    (bundle / "models").mkdir()
    architecture = yaml.safe_load((bundle / "configs" / "network.yaml").read_text())
    torch.save(build_network(architecture).state_dict(), bundle / "models" / "model.pt")
    assert cli("fuse", *PAIR.values(), "-o", tmp_path / "before", "--bundle", bundle)[0] == 0
    assert cli("bundle", "--upgrade", bundle)[0] == 0
    run(config_file=str(bundle / "configs" / "inference.yaml"), output_dir=str(tmp_path / "after"), **PAIR)
    assert (tmp_path / "before" / "fused.png").read_bytes() == (tmp_path / "after" / "fused.png").read_bytes()
    assert create_workflow(config_file=str(bundle / "configs" / "train.yaml")).trainer.state.max_epochs == 9
