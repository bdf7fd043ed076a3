"""`antsRegistration` with the settings that ANTsPy 0.6 uses by default. The program has no defaults of its own."""

import shutil
import subprocess
import time
from pathlib import Path

HAS_ANTS = bool(shutil.which("antsRegistration"))


def ants_command(kind: str, fixed: Path | str, moving: Path | str, folder: Path | str) -> list[str]:
    """`kind` is Rigid for volumes, and Affine or SyN for pictures. The results go into `folder`."""

    def stage(transform: str, sampling: str, steps: str, sigmas: str, shrinking: str) -> list[str]:
        metric = f"mattes[{fixed},{moving},1,32{sampling}]"
        return ["-m", metric, "-t", transform, "-c", steps, "-s", sigmas, "-f", shrinking]

    if kind == "SyN":
        stages = stage("Affine[0.25]", ",regular,0.2", "2100x1200x1200x0", "3x2x1x0", "4x2x2x1")
        stages += stage("SyN[0.2,3,0]", "", "[40x20x0,1e-7,8]", "2x1x0", "4x2x1")
    else:
        stages = stage(f"{kind}[0.25]", ",regular,0.2", "2100x1200x1200x10", "3x2x1x0", "6x4x2x1")
    output = f"[{folder}/,{folder}/warped.mha,{folder}/inverse.mha]"
    settings = ["-d", "3" if kind == "Rigid" else "2", "-u", "0", "-z", "1", "--float", "1"]
    return ["antsRegistration", *settings, "-r", f"[{fixed},{moving},1]", *stages, "-o", output]


def run_ants(kind: str, fixed: Path | str, moving: Path | str, folder: Path | str) -> tuple[list[Path], float]:
    """The transforms, in the order in which they move a fixed point, and the seconds taken."""
    start = time.perf_counter()
    if subprocess.run(ants_command(kind, fixed, moving, folder), capture_output=True).returncode:
        raise RuntimeError("antsRegistration gave up")
    names = ["1Warp.nii.gz", "0GenericAffine.mat"] if kind == "SyN" else ["0GenericAffine.mat"]
    return [Path(folder) / name for name in names], time.perf_counter() - start
