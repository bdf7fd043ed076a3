"""The names of labels: from a file, or built in where a map is recognisably FreeSurfer's."""

from collections.abc import Collection
from pathlib import Path

from monai_hrnet.errors import InputError
from monai_hrnet.io.tables import read_table, read_text

_PAIRED = {
    "Cerebral-White-Matter": (2, 41), "Cerebral-Cortex": (3, 42), "Lateral-Ventricle": (4, 43), "Inf-Lat-Vent": (5, 44),
    "Cerebellum-White-Matter": (7, 46), "Cerebellum-Cortex": (8, 47), "Thalamus": (10, 49), "Caudate": (11, 50),
    "Putamen": (12, 51), "Pallidum": (13, 52), "Hippocampus": (17, 53), "Amygdala": (18, 54), "Lesion": (25, 57),
    "Accumbens-area": (26, 58), "VentralDC": (28, 60), "vessel": (30, 62), "choroid-plexus": (31, 63),
    "WM-hypointensities": (78, 79), "non-WM-hypointensities": (81, 82), "UnsegmentedWhiteMatter": (5001, 5002),
}  # fmt: skip
_SINGLE = {
    14: "3rd-Ventricle", 15: "4th-Ventricle", 16: "Brain-Stem", 24: "CSF", 72: "5th-Ventricle",
    77: "WM-hypointensities", 80: "non-WM-hypointensities", 85: "Optic-Chiasm", 251: "CC_Posterior",
    252: "CC_Mid_Posterior", 253: "CC_Central", 254: "CC_Mid_Anterior", 255: "CC_Anterior",
}  # fmt: skip
# Desikan and Killiany's parcels, in the order of their numbers.
_PARCELS = (
    "unknown", "bankssts", "caudalanteriorcingulate", "caudalmiddlefrontal", "corpuscallosum", "cuneus", "entorhinal",
    "fusiform", "inferiorparietal", "inferiortemporal", "isthmuscingulate", "lateraloccipital", "lateralorbitofrontal",
    "lingual", "medialorbitofrontal", "middletemporal", "parahippocampal", "paracentral", "parsopercularis",
    "parsorbitalis", "parstriangularis", "pericalcarine", "postcentral", "posteriorcingulate", "precentral",
    "precuneus", "rostralanteriorcingulate", "rostralmiddlefrontal", "superiorfrontal", "superiorparietal",
    "superiortemporal", "supramarginal", "frontalpole", "temporalpole", "transversetemporal", "insula",
)  # fmt: skip
_PARCEL_PREFIXES = {1000: "ctx-lh", 2000: "ctx-rh", 3000: "wm-lh", 4000: "wm-rh"}

_FREESURFER = {
    **{
        number: f"{side}-{name}"
        for name, pair in _PAIRED.items()
        for side, number in zip(("Left", "Right"), pair, strict=True)
    },
    **_SINGLE,
    **{first + n: f"{prefix}-{name}" for first, prefix in _PARCEL_PREFIXES.items() for n, name in enumerate(_PARCELS)},
}
_NEVER_USED = {1, 6, 40, 45}  # by FreeSurfer's segmentations; a map that counts from 1 has them


def built_in_names(labels: Collection[int]) -> dict[int, str]:
    present = set(labels)
    has_both_sides = any(present >= set(pair) for pair in _PAIRED.values())
    return _FREESURFER if has_both_sides and not present & _NEVER_USED else {}


def read_names(path: Path) -> dict[int, str]:
    """From a BIDS `dseg.tsv`, with the columns index and name, or from a FreeSurfer colour table."""
    lines = [
        (n, line.split())
        for n, line in enumerate(read_text(path).splitlines(), 1)
        if line.strip() and not line.lstrip().startswith("#")
    ]
    if lines and lines[0][1][0].isdigit():
        if bad := [number for number, words in lines if len(words) < 2 or not words[0].isdigit()]:
            raise InputError(f"{path}, line {bad[0]}: a colour table's line starts with a number and a name.")
        entries = [(int(words[0]), words[1]) for _, words in lines]
    else:
        table = read_table(path, ("index", "name"))
        numbers = table.numbers(["index"])[:, 0]
        if (numbers != numbers.round()).any():
            raise InputError(f"{path}: each index must be a whole number.")
        entries = [(int(number), row["name"]) for number, row in zip(numbers, table.rows, strict=True)]
    names = dict(entries)
    if clashes := [number for number, name in entries if names[number] != name]:
        raise InputError(f"{path}: the label {clashes[0]} has two names.")
    return names
