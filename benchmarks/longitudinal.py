"""A BIDS study of 20 subjects through one command: `python -m benchmarks.longitudinal [--subjects N] [--keep DIR]`.

FreeSurfer ran on the first session, which has a static FDG scan. In the second the head lies otherwise, and the scan
is of PiB; a quarter of those are dynamic, with motion. Each SUVR is compared with that from the true alignment.
"""

import json
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import nibabel as nib
import numpy as np
import typer

from benchmarks import held_out
from benchmarks.common import COMMAND, DATA, run_measured, show
from monai_hrnet import load_result, regional_uptake
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.geometry.mapping import PointMapping
from monai_hrnet.geometry.misalignment import draw_rigid_motion
from monai_hrnet.io.image import Image
from monai_hrnet.io.tables import read_table
from monai_hrnet.io.write import write_image
from monai_hrnet.simulation.anatomy import load_anatomy
from monai_hrnet.simulation.cases import HEAD_GRID, volume_case
from monai_hrnet.simulation.dynamic import dynamic_case
from monai_hrnet.simulation.head import draw_head
from tests.support import freesurfer_labels

REFERENCE, MINUTES = "Cerebellum-Cortex", "50-70"
LABELS = "derivatives/freesurfer/{}/mri/aseg.mgz"


def write_subject(root: Path, number: int) -> dict[str, list[np.ndarray]]:
    """Returns each scan's true matrices, one for each frame."""
    seed, subject, anatomies = held_out.STUDY_SEED + number, f"sub-{number:02}", sorted((DATA / "heads/test").iterdir())
    random = np.random.RandomState(seed)
    head = draw_head(load_anatomy(anatomies[number % len(anatomies)]), random, disease=0)
    first = volume_case(head, seed)
    if number % 4 == 3:
        dynamic = dynamic_case(head, seed, "pib")
        later = dynamic.pet, dynamic.truths
    else:
        static = volume_case(head, seed + 100, tracer="amyloid")
        later = static.pet, [static.truth]
    sessions = {
        ("ses-1", "fdg"): (np.eye(4), first.pet, [first.truth]),
        ("ses-2", "pib"): (draw_rigid_motion(random, "usual", np.zeros(3)), *later),
    }
    truths = {}
    for (session, tracer), (pose, pet, matrices) in sessions.items():
        mri = Image.from_frames("", Grid(HEAD_GRID.shape, pose @ HEAD_GRID.voxel_to_world), [head.t1])
        name = f"{subject}_{session}_trc-{tracer}"
        for path, image in ((f"anat/{subject}_{session}_T1w.nii", mri), (f"pet/{name}_pet.nii", pet)):
            (root / subject / session / path).parent.mkdir(parents=True)
            write_image(root / subject / session / path, image)
        truths[name] = matrices
    labels, path = freesurfer_labels(head), root / LABELS.format(subject)
    path.parent.mkdir(parents=True)
    nib.MGHImage(np.asarray(labels.dataobj), labels.affine).to_filename(path)
    return truths


def run(root: Path, subjects: int) -> None:
    truths = {name: own for number in range(subjects) for name, own in write_subject(root, number).items()}
    (root / "dataset_description.json").write_text(json.dumps({"Name": "Simulated", "BIDSVersion": "1.10.0"}))
    output, options = root / "derivatives" / "hrnet", ["--reference", REFERENCE, "--minutes", MINUTES]
    figures = run_measured([*COMMAND, "batch", root, "-o", output, *options, "--output-grid", "pet"])
    rows, gaps = read_table(output / "uptake.csv", ["id"]).rows, {}
    for name, matrices in truths.items():
        mappings = [PointMapping(matrix) for matrix in matrices]
        true = replace(load_result(output / "results" / name), mapping=mappings[0], frame_mappings=mappings)
        wanted = regional_uptake(true, root / LABELS.format(name.split("_")[0]), REFERENCE, minutes=MINUTES)
        for row, true_row in zip([row for row in rows if row["id"] == name], wanted, strict=True):
            gaps[name, row["name"]] = abs(float(row["suvr"]) / true_row["suvr"] - 1)
    good = len({row["id"] for row in rows if row["verdict"] == "good"})
    figures |= {"scans": len(truths), "good": good, "SUVRs": len(gaps), "over 2%": sum(x > 0.02 for x in gaps.values())}
    show("study", figures | {"worst": max(gaps.values()), "in": max(gaps, key=gaps.get)})


def main(subjects: int = 20, keep: Annotated[Path | None, typer.Option(help="A new folder for it.")] = None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run(keep or Path(scratch), subjects)


if __name__ == "__main__":
    typer.run(main)
