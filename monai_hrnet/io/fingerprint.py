"""Tells whether a file has changed."""

import hashlib
from pathlib import Path

from monai_hrnet.io.formats import ending, stem
from monai_hrnet.io.sidecar import inherited_sidecars

_COMPANIONS = (".json", ".JSON", ".img", ".hdr", ".img.gz", ".mat", ".raw", ".zraw")


def with_companions(path: Path) -> list[Path]:
    """A folder's files, or a file with all that is read along with it: sidecars, or the other half of a pair."""
    if path.is_dir():
        return sorted(file for file in path.rglob("*") if file.is_file())
    companions = {path.with_name(stem(path) + end) for end in _COMPANIONS} | set(inherited_sidecars(path))
    return sorted({file.absolute() for file in {path, *(companions if ending(path) else ())} if file.is_file()})


def checksum(path: Path) -> str:
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def fingerprint(path: Path) -> str:
    return hashlib.sha256(b"".join(bytes.fromhex(checksum(file)) for file in with_companions(path))).hexdigest()[:16]
