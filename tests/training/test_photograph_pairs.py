import numpy as np
import pytest

from monai_hrnet.geometry.flows import pixel_grid, sample
from monai_hrnet.training import PhotographPairs
from tests.support import landscape, save_picture


@pytest.mark.parametrize("variation", ["relit_share", "reshaped_share", "blended_share"])
def test_a_varied_pair_is_still_aligned_by_its_flow(variation, tmp_path):
    for n in range(2):
        for side in ("fixed", "moving"):
            save_picture(tmp_path / side / f"{n}.png", landscape((400, 400), n)[..., 0])
    plain, varied = (list(PhotographPairs({str(tmp_path): 1}, 128, 1, 12, **{variation: share})) for share in (0, 1))
    assert not varied[0]["image"].equal(plain[0]["image"])

    def match(pair, flow):
        moved, shown = sample(pair["image"][None, 1:], pixel_grid((128, 128)) + flow), pair["mask"][0] > 1
        return np.corrcoef(pair["image"][0][shown], moved[0, 0][shown])[0, 1]

    assert np.median([match(pair, pair["flow"]) for pair in varied]) > 0.7
    assert all(match(pair, pair["flow"]) > match(pair, -pair["flow"]) for pair in varied)
