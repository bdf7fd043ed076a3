"""Evaluates on a folder of aligned pairs, to tables and figures."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from monai_hrnet.errors import InputError, UsageError, check_choice
from monai_hrnet.evaluation.cases import ProtocolCases
from monai_hrnet.evaluation.measure import Measurements, Row, fusion_table, hrnet_method, measure, summarise, warped
from monai_hrnet.evaluation.moved_volumes import measure_volumes
from monai_hrnet.fusion.fuser import Fuser
from monai_hrnet.fusion.scores import mean_scores
from monai_hrnet.geometry.misalignment import VOLUME_PROTOCOLS
from monai_hrnet.io.atomic import atomic_folder
from monai_hrnet.io.formats import stem
from monai_hrnet.io.image import Image
from monai_hrnet.io.ownership import Ledger, check_folder, checksums
from monai_hrnet.io.pair_folder import check_pairs, list_pairs
from monai_hrnet.io.pictures import from_pixels, to_pixels
from monai_hrnet.io.tables import write_table
from monai_hrnet.io.write import write_json
from monai_hrnet.report.figures import chequerboard, save_picture_table
from monai_hrnet.results.registration import Registrar

_FILES = ("summary.json", "pairs.csv", "figure.png", "fusion.csv", "fusion.png")
_CONTROL_CASES = 30


def _draw_examples(
    folder: Path, errors: list[float], unit: str, pictures_of: Callable[[int], Sequence[Image]], fuser: Fuser | None
) -> None:
    """The best, the median and the worst case, so that the figure doesn't flatter.

    `pictures_of` gives a case's fixed picture, and its moving one before, after and in truth.
    """
    order, registrations, fusions = np.argsort(errors).tolist(), [], []
    for n, rank in {order[0]: "best", order[len(order) // 2]: "median", order[-1]: "worst"}.items():
        images, label = pictures_of(n), f"{rank}: {errors[n]:.1f} {unit}"
        fixed, moving, registered = (to_pixels(image) for image in images[:3])
        registrations.append((label, [fixed, moving, registered, chequerboard(fixed, registered)]))
        if fuser:
            # A PET that lay far away is blank before it is registered.
            colours = [fuser(images[0], pet).colour if np.ptp(to_pixels(pet)) else fixed for pet in images[1:]]
            fusions.append((label, colours))
    save_picture_table(folder / "figure.png", ("fixed", "moving", "result", "chequerboard"), registrations)
    if fusions:
        save_picture_table(folder / "fusion.png", ("unregistered", "HRNet", "true alignment"), fusions)


def _write_fusion_table(folder: Path, rows: list[Row]) -> list[Row]:
    if not rows:
        raise InputError("Every slice is blank in the MRI or in the unregistered PET, so no fusion can be scored.")
    table = fusion_table(rows)
    write_table(folder / "fusion.csv", list(table[0]), table)
    return table


def _evaluate_volumes(
    data: Path, folder: Path, registrar: Registrar, fuser: Fuser | None, protocol: str, draws: int, seed: int
) -> tuple[list[Row], Row]:
    check_choice("protocol for volumes", protocol, VOLUME_PROTOCOLS)
    measured, rows, pictures = measure_volumes(data, registrar, protocol, draws, seed), [], []
    fusion_rows: list[Row] = []
    for row, slices in tqdm(measured, "Evaluating", len(list_pairs(data)) * draws, disable=None):
        rows.append(row)
        pictures.append([from_pixels(picture, name) for name, picture in slices.pictures().items()])
        fusion_rows += slices.fusion_rows(fuser) if fuser else []
    summary = summarise(rows, "TRE") | ({"fusion": _write_fusion_table(folder, fusion_rows)} if fuser else {})
    _draw_examples(folder, [row["TRE"] for row in rows], "mm", pictures.__getitem__, fuser)
    return rows, summary


def _evaluate_pictures(
    data: Path, folder: Path, registrar: Registrar, fuser: Fuser | None, **drawing: Any
) -> tuple[list[Row], Row]:
    model = registrar.model
    transform = registrar.transform or ("affine" if drawing["protocol"] == "affine" else "hybrid")
    measured = Measurements(hrnet_method(model, transform), fuser)
    cases = ProtocolCases(data, model.settings.content, **drawing)
    summary = {
        "transform": transform,
        **summarise([measured.add(case) for case in tqdm(cases, "Evaluating", disable=None)]),
    }
    if model.settings.content == "pet":
        summary["brain_mask"] = (
            "from the palette" if drawing["palette"] else "from the levels; give --palette for colour PET"
        )
    elif len(cases.pairs) > 1:
        others = ProtocolCases(data, model.settings.content, other_scene=True, most=_CONTROL_CASES, **drawing)
        control = summarise([measure(case, measured.method(case)) for case in others])
        summary["other_scene_control"] = {key: control[key] for key in ("cases", "EPE_before", "EPE", "suspect")}
    if fuser:
        summary["fusion"] = _write_fusion_table(folder, measured.fusion_rows)

    def pictures_of(number: int) -> Sequence[Image]:
        case = cases[number]
        return case.fixed, case.moving, warped(case.moving, measured.method(case).flow), case.aligned

    _draw_examples(folder, [row["EPE"] for row in measured.rows], "px", pictures_of, fuser)
    return measured.rows, summary


def evaluate_registration(
    data: Path | str,
    output: Path | str,
    protocol: str | None = None,
    palette: Path | str | None = None,
    draws: int = 1,
    seed: int = 0,
    fuser: Fuser | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Row:
    """Writes `pairs.csv`, `summary.json` and figures, and returns the summary. Options are `register`'s."""
    data, output, registrar = Path(data), Path(output), Registrar(**options)
    check_folder(output, _FILES, [], overwrite)
    volumes = check_pairs(data, registrar.orientation)
    protocol = protocol or ("usual" if volumes else "hybrid")
    if registrar.plane and not volumes:
        raise UsageError("--plane is for volumes, and these pairs are pictures.")
    ledger = Ledger.read(output)
    with atomic_folder(output, ledger.stale(_FILES), last=_FILES[0]) as folder:
        if volumes:
            rows, summary = _evaluate_volumes(data, folder, registrar, fuser, protocol, draws, seed)
        else:
            rows, summary = _evaluate_pictures(
                data, folder, registrar, fuser, protocol=protocol, palette=palette, draws=draws, seed=seed
            )
        summary = {
            "task": registrar.model.task,
            "weights": registrar.model.weights_id,
            "protocol": protocol,
            "seed": seed,
            **summary,
        }
        write_table(folder / "pairs.csv", list(rows[0]), rows)
        write_json(folder / "summary.json", summary)
        ledger.add(checksums(folder), folder)
    return summary


def evaluate_fusion(data: Path | str, output: Path | str, overwrite: bool = False, **options: Any) -> Row:
    """Fuses each aligned pair as it is. Writes `pairs.csv` and `summary.json`, and returns the summary."""
    fuser = Fuser(**options)
    check_folder(Path(output), _FILES, [], overwrite)
    scores = {
        stem(moving): fuser(fixed, moving).scores for fixed, moving in tqdm(list_pairs(data), "Fusing", disable=None)
    }
    rows = [{"pair": name, **row} for name, row in scores.items()]
    summary = {"method": fuser.method, "pairs": len(rows), **mean_scores(list(scores.values()))}
    with atomic_folder(Path(output), Ledger.read(Path(output)).stale(_FILES), last=_FILES[0]) as folder:
        write_table(folder / "pairs.csv", list(rows[0]), rows)
        write_json(folder / "summary.json", summary)
    return summary
