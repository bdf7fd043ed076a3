"""A study's own files: `summary.csv`, `uptake.csv` and `index.html`."""

import json
import shutil
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from monai_hrnet.alignment import Quality
from monai_hrnet.errors import InputError, reading
from monai_hrnet.io.atomic import atomic_file, sole_writer
from monai_hrnet.io.fingerprint import checksum
from monai_hrnet.io.ownership import Ledger
from monai_hrnet.io.tables import write_table
from monai_hrnet.io.write import write_json
from monai_hrnet.report.pages import render
from monai_hrnet.results.folder import REPORT, THUMBNAIL
from monai_hrnet.results.record import read_quality, read_record
from monai_hrnet.uptake.regions import COLUMNS

Row = dict[str, Any]
SUMMARY, INDEX, UPTAKE = "summary.csv", "index.html", "uptake.csv"
STUDY_FORMAT = 2
MEASURED = ".uptake.json"  # in a result's folder
_ENTRIES = ".study.json"
_COLUMNS = ("id", "status", "reason", "method", "notes", "fixed", "moving", "folder")
_WORST_FIRST = ("failed", "suspect", "accepted", "good")


@dataclass(frozen=True)
class Entry:
    """What became of a pair. Its verdict is read from its `folder`, where `accept` may have changed it since.

    Attributes:
        problem: why it failed, and `public_problem` the same without paths.
        doubts: about its uptake, which make it suspect whatever its alignment.
    """

    id: str
    title: str
    fixed: str
    moving: str
    folder: str | None = None
    entities: dict[str, str] = field(default_factory=dict)
    problem: str = ""
    public_problem: str = ""
    has_uptake: bool = False
    doubts: list[str] = field(default_factory=list)
    fusion_scores: dict[str, float] = field(default_factory=dict)

    @property
    def page(self) -> str | None:
        """A link would give away a folder that is named after a path, so such a report has a copy under its title."""
        return self.folder and (f"{self.folder}/{REPORT}" if self.title == self.id else page_copy(self.title))


def page_copy(title: str) -> str:
    return f"reports/{title.replace(' ', '-')}.html"


def _row(entry: Entry, quality: Quality | None) -> Row:
    row: Row = {
        "id": entry.id,
        "status": "failed",
        "reason": entry.problem,
        "fixed": entry.fixed,
        "moving": entry.moving,
    }
    if quality is None:
        return row
    notes = [
        *quality.notes,
        *([f"Accepted on {quality.accepted.date}. {quality.accepted.note}".strip()] if quality.accepted else []),
    ]
    row |= {"status": "failed" if entry.problem else "suspect" if entry.doubts else quality.verdict}
    row |= {"reason": " ".join([entry.problem, *entry.doubts, *quality.reasons]).strip(), "notes": " ".join(notes)}
    row |= {"method": quality.method, "folder": entry.folder, f"expected_error_{quality.unit}": quality.expected_error}
    return row | entry.fusion_scores | quality.figures


def _shown(entry: Entry, quality: Quality | None, row: Row, output: Path) -> Row:
    thumbnail = output / (entry.folder or "") / THUMBNAIL
    used = f"Used: {quality.method}. " if quality and quality.method != "hrnet" else ""
    return {
        "title": entry.title,
        "page": entry.page if quality else None,
        "status": row["status"],
        "error": quality and quality.expected_error,
        "unit": quality and quality.unit,
        "thumbnail": thumbnail.read_bytes() if quality and thumbnail.is_file() else None,
        "reason": row["reason"].replace(entry.problem, entry.public_problem),
        "notes": used + row.get("notes", ""),
    }


def _uptake_rows(entries: Iterable[Entry], statuses: dict[str, str], output: Path) -> Iterable[Row]:
    for entry in (entry for entry in entries if entry.has_uptake and entry.folder):
        for row in json.loads((output / str(entry.folder) / MEASURED).read_bytes())["rows"]:
            yield {"id": entry.id, **entry.entities, "verdict": statuses[entry.id], **row}


def _quality_of(entry: Entry, output: Path) -> Quality | None:
    if entry.folder is None or not (output / entry.folder).is_dir():
        return None
    return read_quality(output / entry.folder, read_record(output / entry.folder))


def write_study(entries: list[Entry], ledger: Ledger) -> list[Row]:
    """Returns the summary's rows, worst first."""
    output, written = ledger.folder, [SUMMARY, INDEX, _ENTRIES]
    judged = [(entry, quality, _row(entry, quality)) for entry in entries for quality in [_quality_of(entry, output)]]
    judged.sort(
        key=lambda one: (_WORST_FIRST.index(one[2]["status"]), -((one[1] and one[1].expected_error) or 0), one[0].id)
    )
    rows = [row for *_, row in judged]
    write_table(output / SUMMARY, list(dict.fromkeys([*_COLUMNS, *(name for row in rows for name in row)])), rows)
    for entry, quality, _ in judged:
        if quality and entry.title != entry.id and (output / str(entry.folder) / REPORT).is_file():
            with atomic_file(output / page_copy(entry.title)) as partial:
                shutil.copyfile(output / str(entry.folder) / REPORT, partial)
            written.append(page_copy(entry.title))
    measured = [entry for entry in entries if entry.has_uptake and (output / str(entry.folder) / MEASURED).is_file()]
    if measured:
        entities = dict.fromkeys(key for entry in measured for key in entry.entities)
        columns = list(dict.fromkeys(["id", *entities, "verdict", "name", *COLUMNS]))
        write_table(
            output / UPTAKE, columns, _uptake_rows(measured, {row["id"]: row["status"] for row in rows}, output)
        )
        written.append(UPTAKE)
    counts = dict.fromkeys(_WORST_FIRST, 0) | Counter(row["status"] for row in rows)
    with atomic_file(output / INDEX) as partial:
        partial.write_text(
            render("index.html", rows=[_shown(*one, output) for one in judged], counts=counts), encoding="utf-8"
        )
    write_json(output / _ENTRIES, {"format_version": STUDY_FORMAT, "entries": [asdict(entry) for entry in entries]})
    earlier = [
        name for name in ledger.written if name not in written and (name == UPTAKE or name.startswith("reports/"))
    ]
    for path in ledger.stale(earlier):
        path.unlink()
    ledger.add({name: checksum(output / name) for name in written})
    return rows


def refresh_study_of(result: Path) -> None:
    """If this result is one of a study's, writes that study's files again with its verdict as it now is."""
    result = result.resolve()
    for output in (folder for folder in result.parents[:2] if (folder / _ENTRIES).is_file()):
        with reading(output / _ENTRIES):
            entries = [Entry(**entry) for entry in json.loads((output / _ENTRIES).read_bytes())["entries"]]
        if any(entry.folder and (output / entry.folder) == result for entry in entries):
            with sole_writer(output):
                ledger = Ledger.read(output)
                try:
                    ledger.claim([SUMMARY, INDEX, UPTAKE], [], overwrite=False)
                except InputError as error:
                    raise InputError(
                        f"The result is accepted, but its study's files are as they were: {error}"
                    ) from None
                write_study(entries, ledger)
