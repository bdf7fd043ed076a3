"""Tells whether a file has changed."""

import hashlib
from pathlib import Path

from monai_hrnet.io.formats import stem


def fingerprint(path: Path) -> str:
    """Of a folder's contents, or of a file's with its companions': a sidecar, or the other half of a pair."""
    if path.is_dir():
        files = [file for file in path.rglob("*") if file.is_file()]
    else:
        companions = {
            path.with_name(stem(path) + end) for end in (".json", ".img", ".hdr", ".img.gz", ".mat", ".raw", ".zraw")
        }
        files = [file for file in {path, *companions} if file.is_file()]
    total = hashlib.sha256()
    for file in sorted(files):
        with file.open("rb") as content:
            total.update(hashlib.file_digest(content, "sha256").digest())
    return total.hexdigest()[:16]
