"""One pair of a study: registers it unless its result is current, and measures its regions."""

import json
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from monai_hrnet.errors import InputError, one_line
from monai_hrnet.fusion.fuser import FUSION_FILES, Fuser
from monai_hrnet.fusion.scores import SCORE_NAMES
from monai_hrnet.io.atomic import atomic_file, clear_leftovers
from monai_hrnet.io.fingerprint import fingerprint
from monai_hrnet.io.formats import stem
from monai_hrnet.io.image import Image
from monai_hrnet.io.ownership import Ledger
from monai_hrnet.io.read import read_image
from monai_hrnet.io.tables import write_table
from monai_hrnet.results.belonging import anatomy_of
from monai_hrnet.results.folder import check_unedited, load_result
from monai_hrnet.results.label_fit import fit_labels
from monai_hrnet.results.record import RECORD, note_written, read_record
from monai_hrnet.results.registration import Registrar
from monai_hrnet.study.bids import entities_of, with_labelled_mri
from monai_hrnet.study.derivatives import CURVES, write_derivatives
from monai_hrnet.study.pairs import Pair
from monai_hrnet.study.summary import MEASURED, Entry
from monai_hrnet.uptake.labels import read_labels
from monai_hrnet.uptake.regions import measure_uptake
from monai_hrnet.uptake.selection import RegionSettings


def _without_paths(message: str, named: dict[str, Path | None]) -> str:
    """A file may be named after its patient, and so may the folders and the sidecars around it."""
    for role, path in named.items():
        if path is not None:
            around = rf"{re.escape(str(path.with_name(stem(path))))}[^\s:;,]*" if path.name else re.escape(str(path))
            message = re.sub(around, role, message)
    return re.sub(r"\S*[/\\]\S+\.(json|nii|gz|mgz|dcm)\S*", "a file", message)


@dataclass(frozen=True)
class SubjectRunner:
    """`root` is the BIDS folder or the CSV, and `ledger` that of the study's output."""

    root: Path
    ledger: Ledger
    registrar: Registrar
    regions: RegionSettings
    overwrite: bool
    fuser: Fuser | None

    def _is_current(self, pair: Pair, registrar: Registrar, folder: Path) -> bool:
        """A result that has lost a file is made again. One from anything else is never passed off as this one."""
        if self.overwrite or not (folder / RECORD).exists():
            return False
        assert pair.fixed and pair.moving
        record = read_record(folder)
        wanted = registrar.settings(registrar.model, min(record.fixed.grid.shape) > 1, (pair.fixed, pair.moving))
        if changed := [key for key, value in asdict(wanted).items() if getattr(record.settings, key) != value]:
            named = " and ".join(changed).replace("_", " ")
            raise InputError(f"{folder} holds a result with other {named}; delete it, or pass --overwrite.")
        check_unedited(folder, record)
        if all((folder / name).exists() for name in record.files):
            return True
        record.ledger(folder).claim(record.files, [], overwrite=False)
        return False

    def _register(self, pair: Pair, folder: Path) -> Image | None:
        """Returns the labels, if it had to read them."""
        start = pair.start or self.registrar.start
        registrar = replace(self.registrar, start=start, keep_start=self.registrar.keep_start and bool(start))
        for path in (pair.fixed, pair.moving, start):
            if path and not Path(path).exists():
                raise InputError(f"{path}: no such file or folder.")
        clear_leftovers(folder)
        if self._is_current(pair, registrar, folder):
            return None
        fixed, labels = read_image(pair.fixed, registrar.orientation), None
        if pair.labels:
            labels = read_labels(pair.labels, registrar.orientation)
            # Wrong labels are refused when they are measured. The alignment stands without them.
            # FreeSurfer's were checked when they chose the MRI.
            is_wrong = not fixed.is_volume or (not pair.candidates and fit_labels(labels, anatomy_of(fixed)).fault)
            labels = None if is_wrong else labels
        replaces = self.overwrite or (folder / RECORD).exists()
        registrar.into_folder(fixed, pair.moving, folder, replaces, self.fuser, labels)
        return labels

    def _fusion_scores(self, fuser: Fuser, pair: Pair, folder: Path) -> dict[str, float]:
        """A result that was made without fusion, or fused by other means, is fused now and not registered again."""
        path, ledger = folder / FUSION_FILES[0], read_record(folder).ledger(folder)
        if not ledger.is_ours(path.name) or json.loads(path.read_bytes())["method"] != fuser.method:
            ledger.claim(FUSION_FILES, [], self.overwrite)
            fixed, moving = (read_image(one, self.registrar.orientation) for one in (pair.fixed, pair.moving))
            fuser.into_folder(fixed, load_result(folder).resample(moving), folder, overwrite=True)
            note_written(folder, list(FUSION_FILES))
        return {name: value for name, value in json.loads(path.read_bytes()).items() if name in SCORE_NAMES}

    def _measure(self, labels_path: Path, labels: Image | None, folder: Path) -> list[str]:
        """Keeps the rows beside the result, with what they were made from. Returns any doubts about them."""
        made_from = repr(
            [
                fingerprint(labels_path),
                self.regions.names and fingerprint(self.regions.names),
                replace(self.regions, names=None),
            ]
        )
        ledger = read_record(folder).ledger(folder)
        if (
            ledger.is_ours(MEASURED)
            and (kept := json.loads((folder / MEASURED).read_bytes()))["made_from"] == made_from
        ):
            return kept["doubts"]
        uptake = measure_uptake(
            load_result(folder), labels or read_labels(labels_path, self.registrar.orientation), self.regions
        )
        if uptake.curves:
            ledger.claim([CURVES], [], self.overwrite)
            write_table(folder / CURVES, list(uptake.curves[0]), uptake.curves)
        with atomic_file(folder / MEASURED) as partial:
            partial.write_text(json.dumps({"made_from": made_from, "doubts": uptake.doubts, "rows": uptake.rows}))
        note_written(folder, [MEASURED, *[CURVES] * bool(uptake.curves)])
        return uptake.doubts

    def __call__(self, pair: Pair) -> tuple[Entry, dict[str, str]]:
        """What became of the pair, and the checksums of the derivatives that it got."""
        folder, written = self.ledger.folder / pair.folder, {}
        entry = Entry(pair.id, pair.title, str(pair.fixed or ""), str(pair.moving or ""))
        entry = replace(entry, entities=entities_of(pair.id) if pair.derivative else {})
        try:
            if pair.problem:
                raise InputError(pair.problem)
            pair = with_labelled_mri(pair, self.registrar.orientation) if pair.candidates else pair
            labels = self._register(pair, folder)
            entry = replace(entry, fixed=str(pair.fixed), folder=pair.folder)
            try:
                if self.fuser:
                    entry = replace(entry, fusion_scores=self._fusion_scores(self.fuser, pair, folder))
                if pair.labels:
                    entry = replace(entry, doubts=self._measure(pair.labels, labels, folder), has_uptake=True)
                elif self.regions != RegionSettings():
                    raise InputError("There are no labels for this pair, so it has no regions.")
            finally:
                if pair.derivative:
                    written = write_derivatives(pair, read_record(folder), self.root, self.ledger)
        except Exception as error:  # whatever went wrong with one pair, the rest go on
            named = {
                "its folder": folder,
                "the fixed image": pair.fixed,
                "the moving image": pair.moving,
                "the label map": pair.labels,
            }
            start = pair.start or self.registrar.start
            named |= {"the start": Path(start) if start else None, "the table of names": self.regions.names}
            entry = replace(entry, problem=one_line(error), public_problem=_without_paths(one_line(error), named))
        return entry, written
