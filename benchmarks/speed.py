"""Times, side by side with the peers.

`python -m benchmarks.speed pictures|volumes|busy|cold|large|networks|scan|memory`.

Run it on an idle machine.
"""

import os
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import torch
import typer
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import held_out
from benchmarks.ants_commands import HAS_ANTS, ants_command
from benchmarks.common import COMMAND, DATA, PALETTE, atlas_cases, run_measured, scanned_head, show, timed
from benchmarks.peers import picture_peer, volume_peer
from monai_hrnet.bundles.export import export_network
from monai_hrnet.bundles.locate import shipped_bundle
from monai_hrnet.bundles.models import load_fusion_network, load_model
from monai_hrnet.evaluation.measure import flow_of, hrnet_method, single_pass_method
from monai_hrnet.fusion.fuser import Fuser
from monai_hrnet.fusion.scores import score_picture
from monai_hrnet.geometry.flows import length, sample
from monai_hrnet.geometry.mapping import PointMapping, Resampler
from monai_hrnet.geometry.misalignment import Protocol, draw_misalignment
from monai_hrnet.io.image import Image
from monai_hrnet.io.pair_folder import list_pairs
from monai_hrnet.io.palettes import read_palette
from monai_hrnet.io.pictures import from_pixels
from monai_hrnet.io.read import read_image
from monai_hrnet.io.write import write_image
from monai_hrnet.networks.cddfuse import CDDFuse
from monai_hrnet.networks.scan.cpu import scan_cpu
from monai_hrnet.networks.scan.portable import scan_portable
from monai_hrnet.results.registration import Registrar
from monai_hrnet.simulation.cases import HEAD_GRID, volume_case
from tests.networks.test_hrnet import configured
from tests.networks.test_scan import plain_loop

ELASTIX_SCRIPT = """
import itk, sys
fixed, moving = (itk.imread(path, itk.F) for path in sys.argv[1:3])
parameters = itk.ParameterObject.New()
parameters.AddParameterMap(parameters.GetDefaultParameterMap("rigid"))
itk.imwrite(itk.elastix_registration_method(fixed, moving, parameter_object=parameters)[0], sys.argv[3])
"""


def pictures(_folder: Path) -> None:
    cases = list(atlas_cases("test", "hybrid"))
    methods = {
        "HRNet": hrnet_method(load_model(), "hybrid"),
        "single pass": single_pass_method(load_model().network, is_pet=True),
        "elastix affine": picture_peer("elastix affine", read_palette(PALETTE)),
    }
    # The methods take turns, because a shared machine's speed drifts.
    seconds = np.median([[method(case).seconds for method in methods.values()] for case in cases], axis=0)
    show("256×256 pair, ms", dict(zip(methods, 1000 * seconds, strict=True)))
    grey = [x[..., 0] for x in Fuser()(cases[9].fixed, cases[9].aligned).grey]
    image, full = torch.rand(1, 2, 256, 256), CDDFuse().to(memory_format=torch.channels_last)
    with torch.inference_mode():
        narrow = load_fusion_network()
        calls = {
            "narrow": lambda: narrow(image),
            "full width": lambda: full(image),
            "all scores": lambda: score_picture(*grey),
        }
        show("fusion, ms", {name: 1000 * timed(call, 5) for name, call in calls.items()})


def volumes(_folder: Path) -> None:
    cases = [volume_case(scanned_head(held_out.SUBJECT), seed) for seed in held_out.VOLUME_SEEDS["usual"][:5]]
    Registrar()(cases[0].mri, cases[0].pet)
    ours, theirs = [], []
    for case in cases:
        ours.append(timed(lambda case=case: Registrar()(case.mri, case.pet).image.reference))
        theirs.append(volume_peer("elastix", case.mri, case.pet)[1])
    show("256³ volume, s", {"HRNet": np.median(ours), "elastix rigid": np.median(theirs)})


def busy(folder: Path) -> None:
    """`volumes`, beside a spinning process for each core."""
    others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(os.cpu_count())]
    try:
        volumes(folder)
    finally:
        for process in others:
            process.kill()


def _write_volumes(folder: Path) -> list[Path]:
    case = volume_case(scanned_head(held_out.SUBJECT), held_out.VOLUME_SEEDS["usual"][0])
    write_image(folder / "mri.nii.gz", case.mri)
    write_image(folder / "pet.nii.gz", case.pet)
    return [folder / "mri.nii.gz", folder / "pet.nii.gz"]


def cold(folder: Path) -> None:
    mri, pet = _write_volumes(folder)
    config = shipped_bundle("hrnet_pet_mri") / "configs" / "inference.yaml"
    register = [*COMMAND, "register", mri, pet, "--overwrite", "-o"]
    commands = {
        "--help": [*COMMAND, "--help"],
        "register": [*register, folder / "o"],
        "bundle": [
            sys.executable,
            "-m",
            "monai.bundle",
            "run",
            "--config_file",
            config,
            "--fixed",
            mri,
            "--moving",
            pet,
            "--output_dir",
            folder / "b",
        ],
        "itk-elastix": [sys.executable, "-c", ELASTIX_SCRIPT, mri, pet, folder / "peer.nii.gz"],
        **({"ANTs": ants_command("Rigid", mri, pet, folder)} if HAS_ANTS else {}),
        "apply": [*COMMAND, "apply", folder / "o", mri, "--inverse", "-o", folder / "back.nii.gz"],
        "regions": [*COMMAND, "regions", folder / "o", folder / "labels.nii.gz", "-o", folder / "regions.csv"],
        "register --transform hybrid": [*register, folder / "h", "--transform", "hybrid"],
        "register --plane axial": [*register, folder / "h", "--plane", "axial"],
        "register --fuse": [*register, folder / "h", "--fuse"],
        "register, pictures": [*COMMAND, "register", *atlas_cases("test", "hybrid").pairs[9], "-o", folder / "p"],
    }
    write_image(folder / "labels.nii.gz", Image.from_frames("", HEAD_GRID, [scanned_head(held_out.SUBJECT).tissue]))
    subprocess.run(commands["register"], capture_output=True, check=True)  # fills the disk's and Numba's caches
    for name, command in commands.items():
        show(name, run_measured(command))


def large(folder: Path) -> None:
    mri, pet = _write_volumes(folder)
    source = read_image(pet)
    grid = source.grid.resized((256, 256, 128))
    frame, random = Resampler(PointMapping(np.eye(4)), source.grid, grid)(source.reference)[0], np.random.default_rng(0)
    write_image(
        folder / "dynamic.nii.gz",
        Image("", grid, 40, lambda: (frame * random.normal(1, 0.2, grid.shape).astype("f4") for _ in range(40))),
    )
    show(
        "40 frames of 256×256×128",
        run_measured([*COMMAND, "register", mri, folder / "dynamic.nii.gz", "-o", folder / "d"]),
    )

    source = read_image(mri)
    grid = source.grid.resized((640, 640, 640))
    write_image(
        folder / "fine.nii.gz",
        Image.from_frames("", grid, [Resampler(PointMapping(np.eye(4)), source.grid, grid)(source.reference)[0]]),
    )
    for transform in ("rigid", "hybrid"):
        options = ["--transform", transform, "-o", folder / transform]
        show(f"640³ MRI, {transform}", run_measured([*COMMAND, "register", folder / "fine.nii.gz", pet, *options]))

    # A mosaic of aerial tiles has real detail at every pixel.
    tiles = list_pairs(DATA / "rgb_ir" / "test")
    drawn = draw_misalignment(np.random.RandomState(0), Protocol(3, 4, 0.03, 0.5), (3000, 4000))
    for side, name in enumerate(("rgb", "ir")):
        planes = [
            read_image(tiles[n % len(tiles)][side]).planes() for n in np.random.RandomState(0).permutation(12 * 16)
        ]
        mosaic = torch.from_numpy(
            np.block([planes[16 * row : 16 * row + 16] for row in range(12)])[None, :, :3000, :4000]
        )
        mosaic = sample(mosaic.float(), drawn.source, padding="reflection").round().byte() if side else mosaic
        write_image(folder / f"{name}.png", from_pixels(mosaic[0].permute(1, 2, 0).numpy(), name))
    pair = folder / "rgb.png", folder / "ir.png"
    show("4000×3000, command", run_measured([*COMMAND, "register", *pair, "--task", "rgb-ir", "-o", folder / "r"]))
    results = []
    seconds = timed(lambda: results.append(Registrar(task="rgb-ir")(*pair)) or results[0].image)
    error = length(flow_of(results[0].mapping, results[0].fixed) - drawn.flow)[..., 300:-300, 300:-300]
    show("4000×3000, API", {"seconds": seconds, "EPE": error.mean().item()})


def networks(folder: Path) -> None:
    import onnxruntime

    for name, overlays in (("compact", ()), ("paper", ("paper.yaml",))):
        network = configured(*overlays).get_parsed_content("network_def").eval()
        image, parameters = torch.rand(1, 6, network.size, network.size), sum(p.numel() for p in network.parameters())
        with torch.no_grad():
            with FlopCounterMode(display=False) as counter:
                network(image)
            seconds = timed(partial(network.fold_norms(), image), 5)
        show(name, {"M parameters": parameters / 1e6, "GFLOPs": counter.get_total_flops() / 1e9, "ms": 1000 * seconds})
    for bundle, network, size in (
        ("hrnet_pet_mri", load_model().network, 128),
        ("cddfuse_pet_mri", load_fusion_network(), 256),
    ):
        export_network(shipped_bundle(bundle), folder / bundle, size)
        session, image = onnxruntime.InferenceSession(folder / bundle / "model.onnx"), torch.rand(1, 2, size, size)
        with torch.inference_mode():
            calls = {
                "torch": partial(network, image),
                "ONNX Runtime": partial(session.run, None, {"image": image.numpy()}),
            }
            show(f"{bundle}, ms", {name: 1000 * timed(call, 15) for name, call in calls.items()})


def scan(_folder: Path) -> None:
    u, delta, a, b, c = (torch.rand(shape) for shape in [(1, 4, 4096, 64)] * 2 + [(4, 16, 64)] + [(1, 4, 4096, 16)] * 2)
    tensors = [tensor.requires_grad_() for tensor in (u, delta, -a, b, c)]
    for name, function, repeats in (("kernel", scan_cpu, 25), ("plain loop", plain_loop, 5)):
        y = function(*tensors)
        with torch.no_grad():
            forward = timed(partial(function, *tensors), repeats)
        backward = timed(partial(y.sum().backward, retain_graph=True), repeats)
        show(f"{name}, ms", {"forward": 1000 * forward, "backward": 1000 * backward})


def memory(_folder: Path) -> None:
    """What a training step of the `paper` preset keeps for its backward pass, with the portable scan, for one pair."""
    config, kept = configured("paper.yaml"), {}

    def keep(tensor: torch.Tensor) -> torch.Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    network, objective = config.get_parsed_content("network_def"), config.get_parsed_content("train::objective")
    batch = {name: torch.rand(1, count, 256, 256) for name, count in (("image", 6), ("flow", 2), ("mask", 1))}
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with mock.patch("monai_hrnet.networks.scan.scan_cpu", scan_portable):
        with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
            loss = objective(batch, 0.5)
        loss.backward()
    weights = sum(one.nbytes for one in network.parameters())
    growth = 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    show("GB", {"weights": weights / 1e9, "kept": (sum(kept.values()) - weights) / 1e9, "peak growth": growth / 1e9})


def main(part: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        {function.__name__: function for function in (pictures, volumes, busy, cold, large, networks, scan, memory)}[
            part
        ](Path(folder))


if __name__ == "__main__":
    typer.run(main)
