"""Pairs from a BIDS folder, with FreeSurfer's labels where it has run."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from monai_hrnet.errors import InputError
from monai_hrnet.io.formats import stem
from monai_hrnet.io.read import read_image
from monai_hrnet.results.belonging import anatomy_of
from monai_hrnet.results.label_fit import fit_labels
from monai_hrnet.study.pairs import Pair
from monai_hrnet.uptake.labels import read_labels

ANATOMICAL = ("T1w", "UNIT1", "T2w", "FLAIR", "PDw")  # in order of preference
_FREESURFER = ("derivatives/freesurfer*", "derivatives/*/sourcedata/freesurfer*")
_LABEL_MAPS = ("aparc+aseg.mgz", "aseg.mgz")


def entities_of(name: str) -> dict[str, str]:
    return dict(part.split("-", 1) for part in name.split("_") if "-" in part)


def _images(folder: Path, pattern: str) -> list[Path]:
    found = (path for path in folder.glob(f"{pattern}.*") if path.name.lower().endswith((".nii", ".nii.gz")))
    return sorted(path for path in found if not path.name.startswith("."))


def _mris(session: Path, subject: Path) -> list[list[Path]]:
    """Groups of equally likely MRIs: the session's own first, then the subject's, then those of its other sessions."""
    groups = []
    for folder, pattern in ((session, "anat"), (subject, "anat"), (subject, "ses-*/anat")):
        for suffix in ANATOMICAL:
            images = _images(folder, f"{pattern}/*_{suffix}")
            groups.append([path for path in images if entities_of(stem(path)).get("part", "mag") == "mag"])
    return [group for group in groups if group]


def _label_maps(root: Path, subject: str, session: str | None) -> list[Path]:
    """The subject's, with that of this session first."""
    patterns = (subject, f"{subject}_ses-*", f"{subject}/ses-*")
    runs = [
        run
        for place in _FREESURFER
        for folder in sorted(root.glob(place))
        for name in patterns
        for run in sorted(folder.glob(name))
    ]
    runs.sort(key=lambda run: entities_of(run.name.split(".")[0]).get("ses") != session)
    found = (next((path for name in _LABEL_MAPS if (path := run / "mri" / name).is_file()), None) for run in runs)
    return [path for path in found if path]


def pairs_from_bids(root: Path) -> list[Pair]:
    pets = sorted([*_images(root, "sub-*/pet/*_pet"), *_images(root, "sub-*/ses-*/pet/*_pet")])
    if not pets:
        raise InputError(f"{root}: holds no sub-*/[ses-*/]pet/*_pet.nii[.gz], so it is not a BIDS folder with PET.")
    pairs, names = [], [stem(pet).removesuffix("_pet") for pet in pets]
    counts = Counter(names)
    for pet, name in zip(pets, names, strict=True):
        relative = pet.relative_to(root)
        groups, problem = _mris(pet.parent.parent, root / relative.parts[0]), ""
        mris = list(dict.fromkeys(path for group in groups for path in group))
        candidates = tuple(
            (mri, labels)
            for labels in _label_maps(root, relative.parts[0], entities_of(name).get("ses"))
            for mri in [*mris, *(path for path in [labels.with_name("T1.mgz")] if path.is_file())]
        )
        if counts[name] > 1:
            problem = f"Ambiguous: more than one PET file is named {name}_pet."
        elif not candidates and not groups:
            problem = "The subject has no MRI."
        elif not candidates and len(groups[0]) > 1:
            listed = ", ".join(mri.name for mri in groups[0])
            problem = f"Ambiguous: the MRI could be any of {listed}; choose in a CSV of pairs."
        fixed = None if problem or candidates else groups[0][0]
        pairs.append(
            Pair(
                name,
                fixed,
                pet,
                f"results/{name}",
                name,
                problem,
                derivative=relative.parent / name,
                candidates=candidates,
            )
        )
    return pairs


def with_labelled_mri(pair: Pair, orientation: str | None) -> Pair:
    """Labels are true only on the MRI that they were made from, and only their content tells which that was."""
    for labels in dict.fromkeys(labels for _, labels in pair.candidates):
        label_map = read_labels(labels, orientation)
        fits: dict[Path, float] = {}
        for mri in (mri for mri, own in pair.candidates if own == labels):
            # FreeSurfer's own copy always fits, but it has no BIDS name.
            if fits and mri.suffix == ".mgz":
                break
            if not (fit := fit_labels(label_map, anatomy_of(read_image(mri, orientation)))).fault:
                fits[mri] = fit.contrast
        if fits:
            return replace(pair, fixed=max(fits, key=fits.__getitem__), labels=labels)
    raise InputError("FreeSurfer's labels for this subject fit none of its MRIs.")
