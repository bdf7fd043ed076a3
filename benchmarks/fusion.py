"""Fusion after alignment: `python -m benchmarks.fusion pictures [FIGURE.png]`, or `volumes`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from scipy.ndimage import gaussian_filter

from benchmarks import held_out
from benchmarks.common import DATA, PALETTE, atlas_cases, real_volumes, scanned_head, show
from benchmarks.peers import picture_peer, volume_peer
from monai_hrnet.bundles.models import load_model
from monai_hrnet.evaluation.case_slices import CaseSlices
from monai_hrnet.evaluation.measure import fusion_table, hrnet_method, measure_fusion, warped
from monai_hrnet.evaluation.moved_volumes import moved_case
from monai_hrnet.fusion.fuser import Fuser, Fusion
from monai_hrnet.fusion.scores import mean_scores
from monai_hrnet.io.palettes import read_palette
from monai_hrnet.io.read import read_image
from monai_hrnet.report.figures import save_picture_table
from monai_hrnet.results.registration import Registrar
from monai_hrnet.simulation.cases import volume_case


def sulci_kept(fusion: Fusion) -> float:
    """The correlation of the fusion's fine detail with the MRI's, in the tissue where the PET is the brighter."""
    fused, mri, pet = (image[..., 0].astype(float) for image in fusion.grey)
    hidden = (pet > mri) & (mri > 20)
    return np.corrcoef([(image - gaussian_filter(image, 2))[hidden] for image in (fused, mri)])[0, 1]


def pictures(figure: Annotated[Path | None, typer.Argument(help="Draws the network beside max.")] = None) -> None:
    cases = atlas_cases("test", "hybrid")
    fusions = {method: [Fuser(method)(*pair) for pair in cases.pairs] for method in ("cddfuse", "max", "mean")}
    for method, fused in fusions.items():
        show(
            f"aligned, {method}",
            mean_scores([fusion.scores for fusion in fused]) | {"sulci": np.mean([sulci_kept(one) for one in fused])},
        )
    pictures = [
        [*(x[..., 0].T for x in (*ours.grey[1:], ours.grey[0], plain.grey[0]))]
        for ours, plain in zip(fusions["cddfuse"], fusions["max"], strict=True)
    ]
    gaps = np.array([np.abs(ours.astype(int) - plain) for *_, ours, plain in pictures])
    show(
        "cddfuse against max, grey levels",
        {"mean": gaps.mean(), "in the head": gaps[np.array([row[3] > 0 for row in pictures])].mean()},
    )
    if figure:
        rows = [(str(n), [*pictures[n], (5 * gaps[n]).clip(0, 255)]) for n in (5, 15, 31)]
        save_picture_table(figure, ("MRI", "PET", "CDDFuse", "max", "difference × 5"), rows)

    palette = read_palette(PALETTE)
    methods = {"HRNet": hrnet_method(load_model(), "hybrid")} | {
        name: picture_peer(name, palette) for name in ("elastix rigid", "elastix affine")
    }
    rows = []
    for case in cases:
        pets = {name: warped(case.moving, method(case).flow) for name, method in methods.items()}
        pets = {"unregistered": case.moving, **pets, "true alignment": case.aligned}
        rows += measure_fusion(case.fixed, case.aligned, pets, Fuser())
    show_table(rows)


def volumes() -> None:
    """Harvard's pair, the SPECT patients and simulated FDG, each moved by `usual`."""
    harvard = (read_image(DATA / "volumes" / "harvard" / f"{name}.nii.gz") for name in ("mri", "pet"))
    sets = {
        "harvard": [moved_case(*harvard, np.random.RandomState(0), "usual")],
        "SPECT": [case for name, case in real_volumes("test").items() if name.startswith("case")],
        "simulated": [volume_case(scanned_head(held_out.SUBJECT), seed) for seed in held_out.VOLUME_SEEDS["usual"][:2]],
    }
    for name, cases in sets.items():
        rows = []
        for case in cases:
            ours, theirs = Registrar()(case.mri, case.pet).mapping, volume_peer("elastix", case.mri, case.pet)[0]
            rows += CaseSlices(case, {"HRNet": ours, "elastix": theirs}, None).fusion_rows(Fuser())
        print(name)
        show_table(rows)


def show_table(rows: list[dict]) -> None:
    table = {(row["against"], row["alignment"]): row for row in fusion_table(rows)}
    for (against, alignment), row in table.items():
        figures = {name: row[name] for name in ("SSIM", "SSIM_255", "VIF", "Qabf")}
        for name in ("SSIM_255", "VIF") if against == "aligned PET" else ():
            worst, best = table[against, "unregistered"][name], table[against, "true alignment"][name]
            figures[f"{name} closed"] = (row[name] - worst) / (best - worst)
        show(f"against {against}, {alignment}", figures)


if __name__ == "__main__":
    app = typer.Typer()
    app.command()(pictures)
    app.command()(volumes)
    app()
