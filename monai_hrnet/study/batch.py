"""Takes a whole study from its images to one table."""

import threading
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch.distributed as dist
from tqdm import tqdm

from monai_hrnet.bundles.networks import pick_device
from monai_hrnet.errors import UsageError
from monai_hrnet.fusion.fuser import Fuser
from monai_hrnet.host import own_settings
from monai_hrnet.io.atomic import sole_writer
from monai_hrnet.io.ownership import LEDGER, Ledger
from monai_hrnet.processes import is_first_process, process_group
from monai_hrnet.results.registration import Registrar
from monai_hrnet.study.bids import pairs_from_bids
from monai_hrnet.study.derivatives import (
    DESCRIPTION,
    IGNORE,
    check_not_another_data_set,
    derivative_names,
    describe_derivatives,
)
from monai_hrnet.study.format_1 import recognise_files
from monai_hrnet.study.pairs import Pair, pairs_from_csv
from monai_hrnet.study.subject import SubjectRunner
from monai_hrnet.study.summary import INDEX, SUMMARY, UPTAKE, Entry, Row, page_copy, write_study
from monai_hrnet.threads import side_by_side
from monai_hrnet.uptake.names import read_names
from monai_hrnet.uptake.selection import RegionSettings

_PAIRS_AT_ONCE = 2  # while one reads or writes, the other computes; more would multiply the memory


def _claim(source: Path, output: Path, pairs: list[Pair], overwrite: bool) -> Ledger:
    """Refuses, before any work, an output that holds what is not ours to replace."""
    if source.is_dir():
        if output.resolve() == source.resolve():
            raise UsageError(f"{output} is the study itself; choose a folder such as derivatives/monai-hrnet.")
        check_not_another_data_set(output)
    derivatives = [(name, pair.folder) for pair in pairs for name in derivative_names(pair)]
    ledger = Ledger.read(output) if (output / LEDGER).exists() else recognise_files(output, derivatives)
    outputs = [SUMMARY, INDEX, *[DESCRIPTION, IGNORE] * source.is_dir(), *(name for name, _ in derivatives)]
    outputs += [UPTAKE] * any(pair.labels or pair.candidates for pair in pairs)
    outputs += [page_copy(pair.title) for pair in pairs if pair.title != pair.id]
    inputs = [
        path for pair in pairs for path in (pair.fixed, pair.moving, pair.labels, pair.start) if path and path.is_file()
    ]
    ledger.claim(outputs, inputs + [source] * source.is_file(), overwrite)
    return ledger


@own_settings()
def _run_pairs(runner: SubjectRunner, pairs: list[Pair], rank: int) -> list[Entry]:
    recording = threading.Lock()

    def run(pair: Pair) -> Entry:
        entry, written = runner(pair)
        with recording:
            runner.ledger.add(written)
            progress.update()
        return entry

    with tqdm(desc="Registering", total=len(pairs), unit="pair", position=rank) as progress:
        return side_by_side(run, pairs, _PAIRS_AT_ONCE)


def run_batch(
    source: Path | str,
    output: Path | str,
    registrar: Registrar | None = None,
    overwrite: bool = False,
    regions: RegionSettings | None = None,
    fuser: Fuser | None = None,
) -> list[Row]:
    """Returns a row for each pair, worst first. Processes of `torchrun` share the work; the first has the rows."""
    source, output, registrar, regions = (
        Path(source),
        Path(output),
        registrar or Registrar(),
        regions or RegionSettings(),
    )
    pairs = pairs_from_bids(source) if source.is_dir() else pairs_from_csv(source)
    if output.is_file():
        raise UsageError(f"{output} is a file, not a folder.")
    # Each of these would otherwise be one error for each pair.
    registrar.model  # noqa: B018
    if regions.names:
        read_names(regions.names)
    if regions != RegionSettings() and not any(pair.labels or pair.candidates for pair in pairs):
        raise UsageError(
            "Regions need labels: give a labels column in the CSV, or run FreeSurfer into derivatives/freesurfer."
        )
    if registrar.keep_start and not (registrar.start or any(pair.start for pair in pairs)):
        raise UsageError("--keep-start needs --start, or a start column in the CSV.")

    with (
        sole_writer(output) if is_first_process() else nullcontext(),
        process_group(pick_device(registrar.device), shares_tensors=False) as (rank, processes, device),
    ):
        ledger = _claim(source, output, pairs, overwrite)
        if processes > 1:
            dist.barrier()  # all have looked at the folder before one writes to it
        if rank == 0:
            ledger.add(describe_derivatives(source, output) if source.is_dir() else {})
        registrar, fuser = replace(registrar, device=device), fuser and replace(fuser, device=device)
        entries = _run_pairs(
            SubjectRunner(source, ledger, registrar, regions, overwrite, fuser), pairs[rank::processes], rank
        )
        if processes > 1:
            shares: list[Any] = [None] * processes
            dist.all_gather_object(shares, entries)
            entries = [shares[number % processes][number // processes] for number in range(len(pairs))]
        return write_study(entries, Ledger.read(output)) if rank == 0 else []
