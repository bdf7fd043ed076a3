"""Real patients and tracers, moved by `usual`: `python -m benchmarks.real_volumes [--split val] [--no-peers]`.

Their own alignment is some millimetres off, so each result is also compared with the peers'.
"""

import numpy as np
import typer

from benchmarks.common import real_volumes, show
from benchmarks.peers import installed_volume_peers, volume_peer
from monai_hrnet.results.registration import Registrar


def main(split: str = "test", peers: bool = True) -> None:
    for name, case in real_volumes(split).items():
        result = Registrar(fallback=False)(case.mri, case.pet)
        figures = {"verdict": result.quality.verdict, "expected": result.quality.expected_error}
        figures |= {"belonging": result.quality.figures["belonging"], "from the atlas": case.error_mm(result.mapping)}
        for peer in [peer for peer in installed_volume_peers() if peers and peer != "SimpleITK"]:
            if name.startswith("case") or peer == "elastix":
                theirs = volume_peer(peer, case.mri, case.pet)[0]
                figures[f"from {peer}"] = np.linalg.norm(theirs(case.brain) - result.mapping(case.brain), axis=0).mean()
                figures[f"{peer} from the atlas"] = case.error_mm(theirs)
        show(name, figures)


if __name__ == "__main__":
    typer.run(main)
