"""The time and memory of `batch` on 10 and on 100 simulated subjects: `python -m benchmarks.study`."""

import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

from benchmarks import held_out
from benchmarks.common import COMMAND, run_measured, scanned_head, show
from monai_hrnet.io.tables import read_table, write_table
from monai_hrnet.io.write import write_image
from monai_hrnet.results.folder import load_result
from monai_hrnet.simulation.cases import volume_case
from monai_hrnet.simulation.pet import TRACERS

SUBJECTS = 100
FIRST_SEED = 4500


def main(folder: Path) -> None:
    cases = []
    for n in range(SUBJECTS):
        case = volume_case(scanned_head(held_out.SUBJECT), FIRST_SEED + n, tracer=list(TRACERS)[n % len(TRACERS)])
        write_image(folder / f"{n}.nii.gz", case.pet)
        if n == 0:
            write_image(folder / "mri.nii.gz", case.mri)
        cases.append(replace(case, mri=None, pet=None))
    for count in (10, SUBJECTS):
        table, output = folder / f"{count}.csv", folder / f"out{count}"
        write_table(
            table, ("fixed", "moving"), ({"fixed": "mri.nii.gz", "moving": f"{n}.nii.gz"} for n in range(count))
        )
        figures = run_measured([*COMMAND, "batch", table, "-o", output])
        outcomes = Counter(
            f"{row['status']} by {row['method']}" for row in read_table(output / "summary.csv", ["id"]).rows
        )
        worst = max(case.error_mm(load_result(output / str(n)).mapping) for n, case in enumerate(cases[:count]))
        show(f"{count} subjects", figures | outcomes | {"worst mm": worst})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
