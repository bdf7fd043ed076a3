"""Each entry of an inference config does its job, and a copy runs its own weights."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from monai.bundle import ConfigParser, ckpt_export, create_workflow, load, run

from monai_hrnet import InputError, register
from monai_hrnet.bundles import build_network, read_architecture
from monai_hrnet.bundles.configs import copy_bundle
from monai_hrnet.bundles.locate import shipped_bundle
from monai_hrnet.choices import BUNDLES
from monai_hrnet.io.pictures import to_pixels
from monai_hrnet.io.read import read_image
from tests.support import assert_one_line, landscape, misaligned, save_picture, values_of

pytestmark = pytest.mark.filterwarnings("ignore::monai_hrnet.SuspectResultWarning")


def inference(root):
    return str(root / "configs" / "inference.yaml")


def weights_of(root):
    return torch.load(root / "models" / "model.pt", weights_only=True)


@pytest.fixture(params=BUNDLES)
def copy(request, tmp_path):
    """A copy whose weights differ from the shipped ones."""
    copy_bundle(request.param, root := tmp_path / "bundles" / "mine")
    torch.manual_seed(0)
    torch.save(build_network(read_architecture(root)).state_dict(), root / "models" / "model.pt")
    return root


@pytest.fixture(params=BUNDLES)
def pair(request, slice_folder, tmp_path):
    """A bundle's config, and a pair that it takes."""
    paths = {side: str(slice_folder / side / "0.png") for side in ("fixed", "moving")}
    if request.param == "hrnet_rgb":
        pictures = {"fixed": landscape((128, 128)), "moving": misaligned(landscape((128, 128))[..., 0])[0]}
        paths = {side: str(save_picture(tmp_path / f"{side}.png", one)) for side, one in pictures.items()}
    return {"config_file": inference(shipped_bundle(request.param)), **paths}


def output_of(folder, **settings):
    run(output_dir=str(folder), **settings)
    (path,) = (path for path in folder.iterdir() if path.stem in ("registered", "fused"))
    return to_pixels(read_image(path)).astype(int)


def test_loading_the_network_the_checkpoint_the_inferer_and_the_writer_can_each_be_swapped(pair, tmp_path):
    plain, root = output_of(tmp_path / "plain", **pair), create_workflow(**pair).bundle_root

    load_images = {"_target_": "LoadImaged", "keys": ["fixed", "moving"], "ensure_channel_first": True}
    flip = {"_target_": "Lambdad", "keys": ["fixed", "moving"], "func": "$lambda picture: picture.flip(1)"}
    flipped = output_of(
        tmp_path / "flipped", **pair, preprocessing={"_target_": "Compose", "transforms": [load_images, flip]}
    )
    assert np.abs(flipped[:, ::-1] - plain).mean() < 0.3 * np.abs(flipped - plain).mean()

    with pytest.raises(Exception, match=r"no\.such\.Thing"):
        output_of(tmp_path / "no", **pair, network_def={"_target_": "no.such.Thing"})
    torch.manual_seed(0)
    torch.save(build_network(read_architecture(root)).state_dict(), tmp_path / "untrained.pt")
    assert np.abs(output_of(tmp_path / "other", **pair, checkpoint=str(tmp_path / "untrained.pt")) - plain).mean() > 1

    inferer = "$lambda inputs, network: (type(network).__name__, inputs[0].grid.shape)"
    writer = "$lambda item: open(item['output_dir'], 'w').write(item['pred'][0])"
    run(**pair, inferer=inferer, postprocessing=writer, output_dir=str(tmp_path / "seen.txt"))
    assert (tmp_path / "seen.txt").read_text() in ("HRNet", "CDDFuse")


def test_the_inference_config_gives_the_apis_result(scene, saved, tmp_path):
    paths = {"fixed": str(scene.mri_path), "moving": str(scene.pet_path), "output_dir": str(tmp_path)}
    run(config_file=inference(shipped_bundle("hrnet_pet_mri")), **paths)
    np.testing.assert_allclose(*(values_of(folder / "registered.nii.gz") for folder in (tmp_path, saved)), atol=1e-4)


def test_every_way_in_finds_a_copys_own_weights(copy):
    parser = ConfigParser()
    parser.read_config(inference(copy))
    torch.testing.assert_close(parser.get_parsed_content("network_def").state_dict(), weights_of(copy))
    # Workflows know where their config lies, so they follow a bundle that has moved.
    moved = copy.rename(copy.with_name("moved"))
    networks = [create_workflow(config_file=inference(moved), workflow_type="infer").network_def]
    networks += [
        load("moved", bundle_dir=moved.parent, workflow_type=kind, device="cpu") for kind in ("train", "inference")
    ]
    for network in networks:
        torch.testing.assert_close(network.state_dict(), weights_of(moved))


def test_a_parser_that_cant_know_its_folder_never_takes_the_shipped_weights(tmp_path):
    create_workflow(config_file=inference(shipped_bundle("hrnet_rgb")), workflow_type="infer").network_def  # noqa: B018
    parser = ConfigParser()
    parser.read_config(inference(shutil.copytree(shipped_bundle("hrnet_rgb"), tmp_path / "plain")))
    with pytest.raises(RuntimeError) as failure:
        parser.get_parsed_content("network_def")
    assert "set bundle_root" in str(failure.value.__cause__)


@pytest.mark.parametrize("name", ["hrnet_pet_mri", "cddfuse_pet_mri"])
@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_ckpt_export_traces_the_network(name, slices, tmp_path):
    copy_bundle(name, root := tmp_path / name)
    ckpt_export(config_file=inference(root), bundle_root=str(root), use_trace=True, input_shape=[1, 2, 128, 128])
    image = torch.from_numpy(np.stack([slices[0][0][::2, ::2], np.roll(slices[0][1], 11, 0)[::2, ::2]]))[None] / 255
    wanted = build_network(read_architecture(root), root / "models" / "model.pt").eval()(image)
    torch.testing.assert_close(torch.jit.load(root / "models" / "model.ts")(image), wanted, atol=0.01, rtol=0)


@pytest.mark.parametrize("kind", ["csv", "json", "list"])
def test_one_run_takes_many_pairs_and_a_bad_one_stops_no_other(kind, slice_folder, tmp_path):
    data = shutil.copytree(slice_folder, tmp_path / "data")
    rows = [{"id": f"s{n}", "fixed": f"fixed/{n}.png", "moving": f"moving/{n}.png"} for n in (0, 9, 2)]
    (data / "pairs.json").write_text(json.dumps({"test": rows}))
    (data / "pairs.csv").write_text("\n".join(",".join(row) for row in [rows[0], *(row.values() for row in rows)]))
    pairs = {"pairs": rows, "dataset_dir": str(data)} if kind == "list" else {"pairs": str(data / f"pairs.{kind}")}
    with pytest.raises(RuntimeError) as failure:
        run(config_file=inference(shipped_bundle("hrnet_pet_mri")), output_dir=str(tmp_path / "out"), **pairs)
    assert isinstance(failure.value.__cause__, InputError)
    assert "9.png" in str(failure.value.__cause__)
    assert sorted(path.parent.name for path in (tmp_path / "out").glob("*/registered.png")) == ["s0", "s2"]
    wanted = register(data / "fixed/2.png", data / "moving/2.png").image
    np.testing.assert_array_equal(*map(to_pixels, (read_image(tmp_path / "out/s2/registered.png"), wanted)))


def test_a_copy_runs_from_anywhere_with_its_own_verdict_and_our_exit_code(cli, slice_folder, tmp_path):
    first = tmp_path / "first"
    assert cli("bundle", "hrnet_pet_mri", "-o", first)[0] == 0
    assert_one_line(cli("bundle", "hrnet_pet_mri", "-o", first), 2, "--overwrite")
    copy = shutil.copytree(first, tmp_path / "copy")
    metadata = json.loads((copy / "configs" / "metadata.json").read_text())
    metadata["tasks"]["pet-mri"]["verdict"]["picture"]["most_error"] = 0.01
    (copy / "configs" / "metadata.json").write_text(json.dumps(metadata))
    command = [sys.executable, "-m", "monai.bundle", "run", "--config_file", inference(copy)]
    command += ["--fixed", slice_folder / "fixed/0.png", "--moving", slice_folder / "moving/0.png"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 3, done.stderr
    assert "the limit is 0.01 px" in done.stderr
