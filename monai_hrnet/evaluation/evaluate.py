"""Evaluates on a folder of aligned pairs, to tables and figures."""

from pathlib import Path
from typing import Any

from tqdm import tqdm

from monai_hrnet.errors import UsageError, check_choice
from monai_hrnet.evaluation.cases import ProtocolCases
from monai_hrnet.evaluation.measure import Measurements, Row, fusion_table, hrnet_method, measure, summarise, warped
from monai_hrnet.evaluation.moved_volumes import measure_volumes
from monai_hrnet.fusion.fuser import Fuser
from monai_hrnet.fusion.scores import mean_scores
from monai_hrnet.geometry.misalignment import VOLUME_PROTOCOLS
from monai_hrnet.io.atomic import atomic_folder
from monai_hrnet.io.formats import stem
from monai_hrnet.io.ownership import Ledger, check_folder, checksums
from monai_hrnet.io.pair_folder import check_pairs, list_pairs
from monai_hrnet.io.pictures import to_pixels
from monai_hrnet.io.tables import write_table
from monai_hrnet.io.write import write_json
from monai_hrnet.report.figures import chequerboard, save_picture_table
from monai_hrnet.results.registration import Registrar

_FILES = ("summary.json", "pairs.csv", "figure.png", "fusion.csv", "fusion.png")
_CONTROL_CASES = 30


def _draw_examples(folder: Path, cases: ProtocolCases, measured: Measurements) -> None:
    """The best, the median and the worst case, so that the figure doesn't flatter."""
    order = sorted(range(len(measured.rows)), key=lambda n: measured.rows[n]["EPE"])
    registrations, fusions = [], []
    for n, rank in {order[0]: "best", order[len(order) // 2]: "median", order[-1]: "worst"}.items():
        case, label = cases[n], f"{rank}: {measured.rows[n]['EPE']:.1f} px"
        result = warped(case.moving, measured.method(case).flow)
        fixed, moving, registered = (to_pixels(image) for image in (case.fixed, case.moving, result))
        registrations.append((label, [fixed, moving, registered, chequerboard(fixed, registered)]))
        if measured.fuser:
            fusions.append(
                (label, [measured.fuser(case.fixed, pet).colour for pet in (case.moving, result, case.aligned)])
            )
    save_picture_table(folder / "figure.png", ("fixed", "moving", "result", "chequerboard"), registrations)
    if fusions:
        save_picture_table(folder / "fusion.png", ("unregistered", "HRNet", "true alignment"), fusions)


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
        summary["fusion"] = table = fusion_table(measured.fusion_rows)
        write_table(folder / "fusion.csv", list(table[0]), table)
    _draw_examples(folder, cases, measured)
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
    if volumes and fuser:
        raise UsageError("--fusion is evaluated on pictures, and these pairs are volumes.")
    ledger = Ledger.read(output)
    with atomic_folder(output, ledger.stale(_FILES), last=_FILES[0]) as folder:
        if volumes:
            measured = measure_volumes(
                data, registrar, check_choice("protocol for volumes", protocol, VOLUME_PROTOCOLS), draws, seed
            )
            rows = list(tqdm(measured, "Evaluating", len(list_pairs(data)) * draws, disable=None))
            summary = summarise(rows, "TRE")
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
