import json

import numpy as np
import pytest
from monai.bundle import run

from monai_hrnet.bundles.locate import shipped_bundle
from monai_hrnet.cli.main import run_command
from monai_hrnet.evaluation.cases import ProtocolCases
from monai_hrnet.evaluation.measure import Outcome, measure
from monai_hrnet.io.pictures import from_pixels
from tests.support import landscape, nifti, read_rows, values_of, write_nifti


def test_evaluate_is_seeded_and_shows_what_alignment_does_for_fusion(cli, slice_folder, tmp_path):
    assert cli("evaluate", slice_folder, "-o", tmp_path / "a", "--fusion")[0] == 0
    assert cli("evaluate", slice_folder, "-o", tmp_path / "b")[0] == 0
    first, second = ([row["EPE"] for row in read_rows(tmp_path / name / "pairs.csv")] for name in "ab")
    assert first == second
    summary = json.loads((tmp_path / "a" / "summary.json").read_text())
    assert summary["EPE"] < 2 < 6 < summary["EPE_before"]
    scores = [
        float(row["SSIM_255"]) for row in read_rows(tmp_path / "a" / "fusion.csv") if row["against"] == "aligned PET"
    ]
    assert scores[0] < scores[1] - 0.03
    assert scores[1] == pytest.approx(scores[2], abs=0.05)
    assert {"figure.png", "fusion.png"} < {path.name for path in (tmp_path / "a").iterdir()}


def test_photographs_show_no_border_and_the_truth_scores_perfectly():
    picture = from_pixels(np.maximum(landscape((200, 300)), 9), "a.png")
    for case in ProtocolCases([(picture, picture)], "photograph", draws=4):
        assert case.moving.planes().min() >= 9
        row = measure(case, Outcome(case.flow, 0.0))
        assert (row["EPE"], row["RE"], row["folding"]) == (0, 0, 0)
        assert measure(case, Outcome(0 * case.flow, 0.0))["NCC_aligned"] < row["NCC_aligned"] - 0.2


def test_the_demo_shows_its_error_and_draws_it(capsys, tmp_path):
    assert run_command(["demo", "-o", str(tmp_path)]) == 0
    before, after = (float(line.split()[2]) for line in capsys.readouterr().out.splitlines()[:2])
    assert after < 0.5 < 10 < before
    assert (tmp_path / "before_after.png").stat().st_size > 50_000


def test_fusion_is_evaluated_on_volumes_from_the_bundle(scene, tmp_path):
    pet = nifti(values_of(scene.pet), np.linalg.inv(scene.truth) @ scene.pet.affine)
    for side, image in (("fixed", scene.mri), ("moving", pet)):
        write_nifti(tmp_path / "pairs" / side / "a.nii", image)
    config = str(shipped_bundle("hrnet_pet_mri") / "configs" / "evaluate.yaml")
    run(config_file=config, dataset_dir=str(tmp_path / "pairs"), output_dir=str(tmp_path / "o"), fusion=True)
    rows = [row for row in read_rows(tmp_path / "o" / "fusion.csv") if row["against"] == "aligned PET"]
    scores = {row["alignment"]: float(row["SSIM_255"]) for row in rows}
    assert scores["unregistered"] < scores["HRNet"] - 0.1
    assert scores["HRNet"] == pytest.approx(scores["true alignment"], abs=0.02)
    assert {"figure.png", "fusion.png"} < {path.name for path in (tmp_path / "o").iterdir()}
