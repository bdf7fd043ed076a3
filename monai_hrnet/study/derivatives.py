"""A study's results under BIDS names."""

import json
import os
import shutil
from pathlib import Path
from typing import Any
from urllib.parse import quote

from monai_hrnet.errors import UsageError, reading
from monai_hrnet.io.atomic import atomic_file
from monai_hrnet.io.fingerprint import checksum
from monai_hrnet.io.formats import stem
from monai_hrnet.io.ownership import Ledger
from monai_hrnet.io.write import write_json
from monai_hrnet.results import folder as names
from monai_hrnet.results.record import Record
from monai_hrnet.study.bids import ANATOMICAL
from monai_hrnet.study.pairs import Pair
from monai_hrnet.version import __version__

DESCRIPTION, IGNORE, CURVES = "dataset_description.json", ".bidsignore", "tacs.tsv"
# BIDS has no names yet for these.
_IGNORED = "results\nsummary.csv\nuptake.csv\nindex.html\n*_xfm.*\n*_tacs.tsv\n*_timeseries.tsv\n*_desc-fov_mask.*\n"


def _copies(space: str) -> dict[str, str]:
    """Each result file's BIDS ending."""
    transform = f"from-pet_to-{space}_mode-image_xfm"
    return {
        "registered.nii.gz": f"space-{space}_pet.nii.gz",
        names.FIELD_OF_VIEW: f"space-{space}_desc-fov_mask.nii.gz",
        names.MATRIX: f"{transform}.tfm",
        names.LTA: f"{transform}.lta",
        names.DISPLACEMENT: f"{transform}.nii.gz",
        names.FRAMES: f"from-pet_to-{space}_mode-image_desc-frames_xfm.tfm",
        names.MOTION: "desc-confounds_timeseries.tsv",
        CURVES: "desc-preproc_tacs.tsv",
    }


def _sidecars(space: str) -> list[str]:
    return [f"space-{space}_pet.json", f"space-{space}_desc-fov_mask.json"]


def _space_of(mri: Path) -> str:
    """FreeSurfer's own T1.mgz is the space that NiPreps calls fsnative."""
    return suffix if (suffix := stem(mri).rsplit("_", 1)[-1]) in ANATOMICAL else "fsnative"


def derivative_names(pair: Pair) -> list[str]:
    """All that the pair may get, with any of the MRIs that it may be registered to."""
    spaces = {_space_of(mri) for mri in [*(mri for mri, _ in pair.candidates), pair.fixed] if mri}
    endings = {ending for space in spaces for ending in (*_copies(space).values(), *_sidecars(space))}
    return [f"{pair.derivative.as_posix()}_{ending}" for ending in sorted(endings)] if pair.derivative else []


def check_not_another_data_set(output: Path) -> None:
    with reading(path := output / DESCRIPTION):
        if path.exists() and json.loads(path.read_bytes()).get("GeneratedBy", [{}])[0].get("Name") != "monai-hrnet":
            raise UsageError(f"{output} is another BIDS data set; choose a folder such as derivatives/monai-hrnet.")


def describe_derivatives(root: Path, output: Path) -> dict[str, str]:
    """Returns the checksums of what it wrote."""
    raw = quote(Path(os.path.relpath(root.resolve(), output.resolve())).as_posix())
    description = {
        "Name": "PET registered to MRI",
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "monai-hrnet", "Version": __version__}],
        "DatasetLinks": {"raw": raw},
    }
    write_json(output / DESCRIPTION, description)
    with atomic_file(output / IGNORE) as partial:
        partial.write_text(_IGNORED)
    return {name: checksum(output / name) for name in (DESCRIPTION, IGNORE)}


def _link(source: Path, target: Path) -> None:
    """A hard link where the file system has them, so that a scan isn't stored twice."""
    if target.exists() and target.samefile(source):
        return
    with atomic_file(target) as partial:
        try:
            os.link(source, partial)
        except OSError:
            shutil.copyfile(source, partial)


def write_derivatives(pair: Pair, record: Record, root: Path, ledger: Ledger) -> dict[str, str]:
    """Returns the checksums of what it wrote. Whatever else of ours has this pair's name is stale, and goes."""
    assert pair.fixed and pair.moving and pair.derivative
    folder, space, written = ledger.folder / pair.folder, _space_of(pair.fixed), {}
    for name, ending in _copies(space).items():
        if name in record.files or (not record.files and (folder / name).exists()):
            target = f"{pair.derivative.as_posix()}_{ending}"
            _link(folder / name, ledger.folder / target)
            written[target] = record.files.get(name) or checksum(folder / name)
    pet, mri = (f"bids:raw:{path.relative_to(root).as_posix()}" for path in (pair.moving, pair.fixed))
    fields: dict[str, Any] = (
        json.loads((folder / "registered.json").read_bytes()) if (folder / "registered.json").exists() else {}
    )
    placed = {"Sources": [pet, mri], "SpatialReference": mri}
    contents = (
        fields | placed | {"SkullStripped": False},
        placed | {"Type": "ROI", "Description": "Where the PET has data"},
    )
    for ending, content in zip(_sidecars(space), contents, strict=True):
        target = f"{pair.derivative.as_posix()}_{ending}"
        write_json(ledger.folder / target, content)
        written[target] = checksum(ledger.folder / target)
    earlier = [name for name in derivative_names(pair) if name not in written]
    for path in ledger.stale(earlier):
        path.unlink()
    return written
