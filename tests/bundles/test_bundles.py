import importlib
import inspect
import json
import pkgutil
import re

import nibabel as nib
import numpy as np
import onnxruntime
import pytest
import torch
import yaml
from monai.bundle import ComponentLocator, ConfigWorkflow, run, verify_net_in_out

import monai_hrnet
from monai_hrnet.bundles.locate import shipped_bundle
from monai_hrnet.bundles.networks import build_network, read_architecture
from monai_hrnet.choices import BUNDLES
from monai_hrnet.simulation.anatomy import Tissue
from tests.support import ROOT, landscape, save_picture

REQUIRED = (
    "version monai_version pytorch_version numpy_version required_packages_version task description authors copyright"
)


def config(name, kind):
    return str(shipped_bundle(name) / "configs" / f"{kind}.yaml")


@pytest.mark.parametrize("name", BUNDLES)
def test_a_bundle_meets_the_specification(name):
    root = shipped_bundle(name)
    metadata = json.loads((root / "configs" / "metadata.json").read_text())
    assert set(REQUIRED.split()) <= metadata.keys()
    assert all((root / path).is_file() for path in ("LICENSE", "docs/README.md", "models/model.pt"))
    assert all(path.stat().st_size < 10e6 for path in (root / "models").iterdir())
    verify_net_in_out(
        "network_def",
        str(root / "configs" / "metadata.json"),
        config(name, "inference"),
        device="cpu",
        bundle_root=str(root),
    )
    for kind, workflow_type in (("inference", "infer"), ("train", "train")):
        workflow = ConfigWorkflow(config(name, kind), workflow_type=workflow_type)
        workflow.initialize()
        assert workflow.check_properties() == []


@pytest.mark.parametrize("name", BUNDLES)
def test_configs_name_only_documented_objects(name):
    manual = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    configs = "".join(path.read_text() for path in (shipped_bundle(name) / "configs").iterdir())
    targets = set(re.findall(r"monai_hrnet\.([\w.]+)\.(\w+)", configs))
    rows = [line for line in manual.splitlines() if line.startswith("|")]
    assert len(targets) > 10
    assert [one for one in targets if not any(all(f"`{part}`" in row for part in one) for row in rows)] == []


def test_none_of_our_names_captures_one_of_monais():
    ours = set()
    for found in pkgutil.walk_packages(monai_hrnet.__path__, "monai_hrnet."):
        if not found.name.endswith("__main__"):
            members = inspect.getmembers(
                importlib.import_module(found.name), lambda m: inspect.isclass(m) or inspect.isfunction(m)
            )
            ours |= {name for name, member in members if member.__module__ == found.name and not name.startswith("_")}
    monais = ComponentLocator(excludes=["monai_hrnet"])
    assert "HRNet" in ours
    assert monais.get_component_module_name("Warp")
    assert {name for name in ours if monais.get_component_module_name(name)} == set()


@pytest.fixture(scope="module")
def training_data(anatomy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    numbers = np.zeros(len(Tissue), np.int32)
    numbers[1:10] = 2, 3, 8, 10, 11, 13, 17, 16, 4
    (folder / "brains" / "a").mkdir(parents=True)
    nib.MGHImage(numbers[anatomy.tissue], np.eye(4)).to_filename(folder / "brains" / "a" / "aseg.mgz")
    for n in range(2):
        save_picture(folder / "rgb_nir" / "train" / "fixed" / f"{n}.png", landscape((200, 260), n))
        save_picture(folder / "rgb_nir" / "train" / "moving" / f"{n}.png", landscape((200, 260), n)[..., 0])
    return folder


@pytest.mark.parametrize("name", BUNDLES)
def test_train_makes_a_bundle_whose_other_configs_run(name, training_data, slice_folder, tmp_path):
    small = (
        {"shares": {"rgb_nir": 1}}
        if name == "hrnet_rgb"
        else {"train::dataset::subjects": [str(training_data / "brains" / "a")], "train::dataset::pool": 1}
    )
    trained = tmp_path / "trained"
    run(
        config_file=config(name, "train"),
        dataset_dir=str(training_data),
        output_dir=str(trained),
        epochs=1,
        steps_per_epoch=3,
        batch_size=2,
        **small,
    )
    new, shipped = (
        torch.load(root / "models" / "model.pt", weights_only=True) for root in (trained, shipped_bundle(name))
    )
    assert new.keys() == shipped.keys()
    recipe = yaml.safe_load((trained / "configs" / "train.yaml").read_text())
    assert (recipe["epochs"], recipe["steps_per_epoch"], recipe["batch_size"]) == (1, 3, 2)

    run(
        config_file=str(trained / "configs" / "evaluate.yaml"),
        dataset_dir=str(slice_folder),
        output_dir=str(tmp_path / "e"),
    )
    summary = json.loads((tmp_path / "e" / "summary.json").read_text())
    # Three steps teach nothing, which shows that the new weights ran, and not the shipped ones.
    assert summary["Qabf"] < 0.4 if name.startswith("cddfuse") else summary["EPE"] > 3
    pair = {side: str(slice_folder / side / "0.png") for side in ("fixed", "moving")}
    run(config_file=str(trained / "configs" / "inference.yaml"), output_dir=str(tmp_path / "i"), **pair)
    assert (tmp_path / "i" / ("fused.png" if name.startswith("cddfuse") else "registered.png")).exists()


@pytest.mark.parametrize("name", ["hrnet_pet_mri", "cddfuse_pet_mri"])
def test_the_export_config_writes_networks_that_give_the_same_output(name, slices, tmp_path):
    run(config_file=config(name, "export"), output_dir=str(tmp_path), size=128)
    root = shipped_bundle(name)
    network = build_network(read_architecture(root), root / "models" / "model.pt").eval()
    image = torch.from_numpy(np.stack([slices[0][0][::2, ::2], np.roll(slices[0][1], 11, 0)[::2, ::2]]))[None] / 255
    wanted = network(image).detach()
    (by_onnx,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(["pred"], {"image": image.numpy()})
    tolerance = 0.01 if name.startswith("hrnet") else 1e-3
    np.testing.assert_allclose(by_onnx, wanted, atol=tolerance)
    np.testing.assert_allclose(
        torch.export.load(tmp_path / "model.pt2").module()(image).detach(), wanted, atol=tolerance
    )


def test_a_trained_bundle_holds_its_overlays_and_its_recipe_runs_again(training_data, tmp_path):
    (overlay := tmp_path / "overlay.yaml").write_text(
        "architecture::msbn: false\ntrain::trainer::decay_share: 0.123\n"
        "optimizer: {_target_: torch.optim.SGD, params: $@network_def.parameters(), lr: 0.01}"
    )
    budget = {"epochs": 1, "steps_per_epoch": 2, "batch_size": 2, "shares": {"rgb_nir": 1}}
    first, second = tmp_path / "first", tmp_path / "second"
    run(
        config_file=[config("hrnet_rgb", "train"), str(overlay)],
        dataset_dir=str(training_data),
        output_dir=str(first),
        **budget,
    )
    recipe = yaml.safe_load((first / "configs" / "train.yaml").read_text())
    assert (recipe["optimizer"]["_target_"], recipe["train"]["trainer"]["decay_share"]) == ("torch.optim.SGD", 0.123)
    assert read_architecture(first)["msbn"] is False
    run(config_file=str(first / "configs" / "train.yaml"), output_dir=str(second))
    torch.testing.assert_close(
        *(torch.load(root / "models" / "model.pt", weights_only=True) for root in (first, second))
    )
