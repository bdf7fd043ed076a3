"""A study that the first release wrote, which kept no ledger. Its files are known by their content."""

from collections.abc import Iterable
from pathlib import Path

from monai_hrnet.io.fingerprint import checksum
from monai_hrnet.io.ownership import Ledger
from monai_hrnet.results.folder import FORMAT_1_FILES

_MARKS = {
    "summary.csv": b"id,status,reason,method,doubt,notes,fixed,moving,folder",
    "index.html": b"Worst first. Doubt is 0 where the worst check is ideal, and 1 at its limit.",
    "dataset_description.json": b'"Name": "monai-hrnet"',
    ".bidsignore": b"results/\nsummary.csv\nindex.html\n*_xfm.*\n",
}


def recognise_files(output: Path, derivatives: Iterable[tuple[str, str]]) -> Ledger:
    """`derivatives` are the BIDS names that may be there, each with its result's folder."""
    contents = {name: (output / name).read_bytes() for name in _MARKS if (output / name).is_file()}
    ours = [name for name, content in contents.items() if _MARKS[name] in content]
    if ".bidsignore" in ours and contents[".bidsignore"] != _MARKS[".bidsignore"]:
        ours.remove(".bidsignore")
    written = {name: checksum(output / name) for name in ours}
    for name, folder in ((name, folder) for name, folder in derivatives if (output / name).is_file()):
        size = (output / name).stat().st_size
        twins = (output / folder / own for own in FORMAT_1_FILES)
        if (own := checksum(output / name)) in (
            checksum(twin) for twin in twins if twin.is_file() and twin.stat().st_size == size
        ):
            written[name] = own
    return Ledger(output, written)
