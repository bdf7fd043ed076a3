"""Registers every pair of a study that has no result yet."""

import glob
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch.distributed as dist
from tqdm import tqdm

from monai_hrnet.bundles.networks import pick_device
from monai_hrnet.errors import InputError, UsageError, one_line
from monai_hrnet.io.atomic import PARTIAL_PREFIX, atomic_file, check_outputs
from monai_hrnet.io.fingerprint import fingerprint
from monai_hrnet.io.tables import write_table
from monai_hrnet.processes import process_group
from monai_hrnet.report.pages import render
from monai_hrnet.results.folder import RECORD, read_record
from monai_hrnet.results.registration import Registrar
from monai_hrnet.study.bids import describe_derivatives, link_derivatives, pairs_from_bids
from monai_hrnet.study.pairs import Pair, pairs_from_csv

Row = dict[str, Any]
SUMMARY, INDEX = "summary.csv", "index.html"
_COLUMNS = ("id", "status", "reason", "method", "notes", "fixed", "moving", "folder")
_WORST_FIRST = ("failed", "suspect", "good")


def _clear_leftovers(folder: Path) -> None:
    """Of a run that was killed while it wrote this pair."""
    beside = folder.parent.glob(f"{PARTIAL_PREFIX}????????-{glob.escape(folder.name)}")
    for partial in (*beside, *folder.glob(f"{PARTIAL_PREFIX}*")):
        shutil.rmtree(partial, ignore_errors=True)


def _complete(pair: Pair, output: Path, registrar: Registrar, overwrite: bool) -> Row:
    if pair.problem or pair.fixed is None or pair.moving is None:
        raise InputError(pair.problem)
    folder, inputs = output / pair.folder, f"{fingerprint(pair.fixed)}-{fingerprint(pair.moving)}"
    _clear_leftovers(folder)
    if overwrite or not (folder / RECORD).exists():
        registrar.into_folder(pair.fixed, pair.moving, folder, overwrite, inputs=inputs)
    record, quality = read_record(folder)
    wanted = registrar.settings(registrar.model, is_volume=min(record["fixed"]["shape"]) > 1) | {"inputs": inputs}
    if changed := [key for key, value in wanted.items() if record["settings"].get(key) != value]:
        raise InputError(f"{folder} holds a result with other {' and '.join(changed)}; delete it, or pass --overwrite.")
    if pair.derivative:
        link_derivatives(pair, output)
    return {
        "status": quality.verdict,
        "reason": " ".join(quality.reasons),
        "method": quality.method,
        f"expected_error_{quality.unit}": quality.expected_error,
        "notes": " ".join(quality.notes),
        "folder": pair.folder,
        **quality.figures,
    }


def _row(pair: Pair, output: Path, registrar: Registrar, overwrite: bool) -> Row:
    row = {"id": pair.id, "fixed": str(pair.fixed or ""), "moving": str(pair.moving or "")}
    try:
        return row | _complete(pair, output, registrar, overwrite)
    except Exception as error:  # whatever went wrong with one pair, the rest go on
        return row | {"status": "failed", "reason": one_line(error)}


def _write_summary(output: Path, rows: list[Row]) -> None:
    write_table(output / SUMMARY, list(dict.fromkeys([*_COLUMNS, *(name for row in rows for name in row)])), rows)
    counts = dict.fromkeys(_WORST_FIRST, 0) | Counter(row["status"] for row in rows)
    with atomic_file(output / INDEX) as partial:
        partial.write_text(render("index.html", rows=rows, counts=counts), encoding="utf-8")


def run_batch(
    source: Path | str, output: Path | str, registrar: Registrar | None = None, overwrite: bool = False
) -> list[Row]:
    """Returns a row for each pair, worst first. Under `torchrun` the processes share the pairs."""
    source, output, registrar = Path(source), Path(output), registrar or Registrar()
    pairs = pairs_from_bids(source) if source.is_dir() else pairs_from_csv(source)
    if output.is_file():
        raise UsageError(f"{output} is a file, not a folder.")
    check_outputs([output / SUMMARY, output / INDEX], [source], overwrite=True)
    if not overwrite and (output / SUMMARY).exists() and not (output / SUMMARY).read_bytes().startswith(b"id,status,"):
        raise UsageError(
            f"{output / SUMMARY} is not from an earlier batch; choose another folder, or pass --overwrite."
        )
    registrar.model  # noqa: B018  # a bad bundle is one error, not one for each pair
    if source.is_dir():
        if output.resolve() == source.resolve():
            raise UsageError(f"{output} is the study itself; choose a folder such as derivatives/monai-hrnet.")
        describe_derivatives(output)
    with process_group(pick_device(registrar.device)) as (rank, processes, device):
        registrar = replace(registrar, device=device)
        share = tqdm(pairs[rank::processes], "Registering", unit="pair", position=rank)
        rows = [_row(pair, output, registrar, overwrite) for pair in share]
        if processes > 1:
            shares: list[Any] = [None] * processes
            dist.all_gather_object(shares, rows)
            rows = [row for part in shares for row in part]
        rows.sort(
            key=lambda row: (
                _WORST_FIRST.index(row["status"]),
                -(row.get("expected_error_mm") or row.get("expected_error_px") or 0),
                row["id"],
            )
        )
        if rank == 0:
            _write_summary(output, rows)
    return rows
