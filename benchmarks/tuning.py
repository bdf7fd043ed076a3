"""Whether `train` helps on a pair of modalities that the weights never saw: `python -m benchmarks.tuning`.

The PET-MRI weights have seen no photograph. They are tuned to RGB against near-infrared.
"""

import json
import tempfile
from pathlib import Path

from benchmarks.common import DATA, show
from monai_hrnet.bundles.configs import copy_bundle
from monai_hrnet.bundles.metadata import read_metadata
from monai_hrnet.bundles.models import load_model
from monai_hrnet.evaluation.cases import ProtocolCases
from monai_hrnet.evaluation.measure import measure, single_pass_method, summarise
from monai_hrnet.training.train import train_bundle


def main(folder: Path) -> None:
    copy_bundle("hrnet_pet_mri", start := folder / "start")
    metadata = read_metadata(start)
    metadata["tasks"]["pet-mri"]["content"] = "photograph"
    (start / "configs" / "metadata.json").write_text(json.dumps(metadata))
    train_bundle(DATA / "rgb_nir", folder / "tuned", bundle=start, epochs=1, steps_per_epoch=200, batch_size=8)
    cases = list(ProtocolCases(DATA / "rgb_nir" / "test", "photograph", draws=3))
    for name in ("start", "tuned"):
        method = single_pass_method(load_model(bundle=folder / name).network, is_pet=False)
        show(name, summarise([measure(case, method(case)) for case in cases]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
