"""Pairs from a BIDS folder, and derivatives with BIDS names."""

import json
import os
import shutil
from pathlib import Path

from monai_hrnet.errors import InputError, UsageError, reading
from monai_hrnet.io.atomic import atomic_file
from monai_hrnet.io.formats import stem
from monai_hrnet.io.write import write_json
from monai_hrnet.results.folder import DISPLACEMENT, FIELD_OF_VIEW, MATRIX
from monai_hrnet.study.pairs import Pair
from monai_hrnet.version import __version__

_ANATOMICAL = ("T1w", "T2w", "FLAIR", "PDw")  # in order of preference


def _images(folder: Path, pattern: str) -> list[Path]:
    found = (path for path in folder.glob(f"{pattern}.*") if path.name.lower().endswith((".nii", ".nii.gz")))
    return sorted(path for path in found if not path.name.startswith("."))


def _candidates(session: Path, subject: Path) -> list[Path]:
    """The session's own MRI, or else the subject's, or else those of its other sessions."""
    for folder, pattern in ((session, "anat"), (subject, "anat"), (subject, "ses-*/anat")):
        for suffix in _ANATOMICAL:
            if found := _images(folder, f"{pattern}/*_{suffix}"):
                return found
    return []


def pairs_from_bids(root: Path) -> list[Pair]:
    pets = sorted([*_images(root, "sub-*/pet/*_pet"), *_images(root, "sub-*/ses-*/pet/*_pet")])
    if not pets:
        raise InputError(f"{root}: holds no sub-*/[ses-*/]pet/*_pet.nii[.gz], so it is not a BIDS folder with PET.")
    pairs, names = [], [stem(pet).removesuffix("_pet") for pet in pets]
    for pet, name in zip(pets, names, strict=True):
        relative = pet.relative_to(root)
        mris = _candidates(pet.parent.parent, root / relative.parts[0])
        problem = ""
        if names.count(name) > 1:
            problem = f"Ambiguous: more than one PET file is named {name}_pet."
        elif len(mris) != 1:
            listed = ", ".join(mri.name for mri in mris)
            problem = (
                f"Ambiguous: the MRI could be any of {listed}; choose in a CSV of pairs."
                if mris
                else "The subject has no MRI."
            )
        pairs.append(Pair(name, None if problem else mris[0], pet, f"results/{name}", problem, relative.parent / name))
    return pairs


def describe_derivatives(output: Path) -> None:
    path = output / "dataset_description.json"
    with reading(path):
        if path.exists() and json.loads(path.read_bytes()).get("GeneratedBy", [{}])[0].get("Name") != "monai-hrnet":
            raise UsageError(f"{output} is another BIDS data set; choose a folder such as derivatives/monai-hrnet.")
    description = {
        "Name": "PET registered to MRI",
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "monai-hrnet", "Version": __version__}],
    }
    write_json(path, description)
    with atomic_file(output / ".bidsignore") as partial:
        partial.write_text("results/\nsummary.csv\nindex.html\n*_xfm.*\n")


def link_derivatives(pair: Pair, output: Path) -> None:
    """Gives a result's files their BIDS names too, as hard links where the file system has them."""
    assert pair.fixed is not None
    space = stem(pair.fixed).rsplit("_", 1)[-1]
    names = {
        "registered.nii.gz": f"space-{space}_pet.nii.gz",
        "registered.json": f"space-{space}_pet.json",
        FIELD_OF_VIEW: f"space-{space}_desc-fov_mask.nii.gz",
        MATRIX: f"from-pet_to-{space}_mode-image_xfm.tfm",
        DISPLACEMENT: f"from-pet_to-{space}_mode-image_xfm.nii.gz",
    }
    for name, suffix in names.items():
        source, target = output / pair.folder / name, output / f"{pair.derivative}_{suffix}"
        if not source.exists():
            target.unlink(missing_ok=True)
        elif not (target.exists() and target.samefile(source)):
            with atomic_file(target) as partial:
                try:
                    os.link(source, partial)
                except OSError:
                    shutil.copyfile(source, partial)
