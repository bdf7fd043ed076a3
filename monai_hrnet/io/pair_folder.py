"""Folders of aligned pairs, which share a name under `fixed/` and `moving/`."""

from pathlib import Path

from monai_hrnet.errors import InputError
from monai_hrnet.io.formats import is_image_name, stem
from monai_hrnet.io.read import read_image


def _by_stem(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise InputError(f"{folder.parent} has no folder named {folder.name}/; pairs go in fixed/ and moving/.")
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if is_image_name(path) and not path.name.startswith(".") and found.setdefault(stem(path), path) != path:
            raise InputError(f"{path} and {found[stem(path)].name} have one name, so their partner is ambiguous.")
    return found


def _pair_up(folder: Path | str) -> tuple[list[tuple[Path, Path]], list[str]]:
    """The pairs, and what is wrong with the other files."""
    fixed, moving = (_by_stem(Path(folder) / side) for side in ("fixed", "moving"))
    if not fixed and not moving:
        raise InputError(f"{folder} holds no images.")
    unpaired = [f"{(fixed | moving)[name]} has no partner." for name in sorted(fixed.keys() ^ moving.keys())]
    return [(fixed[name], moving[name]) for name in fixed if name in moving], unpaired


def list_pairs(folder: Path | str) -> list[tuple[Path, Path]]:
    pairs, problems = _pair_up(folder)
    if problems:
        raise InputError(" ".join(problems))
    return pairs


def check_pairs(folder: Path | str, orientation: str | None = None) -> bool:
    """Reads every file and names all that are unusable. Returns whether the pairs are volumes."""
    pairs, problems = _pair_up(folder)
    kinds = set()
    for pair in pairs:
        images = []
        for path in pair:
            try:
                images.append(read_image(path, orientation))
                images[-1].reference  # noqa: B018
            except InputError as error:
                problems.append(str(error))
        kinds |= {image.is_volume for image in images}
        if len(images) == 2 and not images[0].is_volume and images[0].grid.shape != images[1].grid.shape:
            problems.append(f"{pair[1]} is not the size of {pair[0]}, so they can't be an aligned pair.")
    if len(kinds) > 1:
        problems.append(f"{folder} mixes pictures and volumes.")
    if problems:
        raise InputError(" ".join(problems))
    return kinds.pop()
