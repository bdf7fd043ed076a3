import re
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

from monai_hrnet import InputError
from monai_hrnet.io.atomic import sole_writer
from monai_hrnet.study.bids import pairs_from_bids
from monai_hrnet.study.pairs import pairs_from_csv
from tests.support import ROOT, TWO_PROCESSES, assert_one_line, nifti, read_rows, values_of, write_nifti


def write_pairs(path, slice_folder, ids):
    rows = [f"{slice_folder}/fixed/{n % 3}.png,{slice_folder}/moving/{n % 3}.png,{name}" for n, name in enumerate(ids)]
    path.write_text("\n".join(["fixed,moving,id", *rows]))
    return path


def stamps(output):
    return {path.parent.name: path.stat().st_mtime_ns for path in output.glob("[!.]*/result.json")}


def test_one_corrupt_pair_stops_nothing_and_a_rerun_does_only_that(cli, slice_folder, tmp_path):
    images = shutil.copytree(slice_folder, tmp_path / "images")
    (images / "moving/1.png").write_text("corrupt")
    table, output = write_pairs(tmp_path / "pairs.csv", images, "abc"), tmp_path / "out"
    assert cli("batch", table, "-o", output)[0] == 1
    first, before = read_rows(output / "summary.csv"), stamps(output)
    assert [row["status"] for row in first] == ["failed", "good", "good"]
    assert "1.png" in first[0]["reason"]
    assert float(first[1]["expected_error_px"]) >= float(first[2]["expected_error_px"]) > 0

    shutil.copy(slice_folder / "moving/1.png", images / "moving")
    assert cli("batch", table, "-o", output)[0] == 0
    assert stamps(output).items() > before.items()
    assert [row for row in read_rows(output / "summary.csv") if row["id"] != "b"] == first[1:]

    shutil.copy(slice_folder / "moving/1.png", images / "moving/0.png")
    code, errors = cli("batch", table, "-o", output)
    assert code == 1
    assert "other inputs" in errors


def test_names_stay_text_and_inside_the_output(cli, slice_folder, tmp_path):
    cli(
        "batch",
        write_pairs(tmp_path / "pairs.csv", slice_folder, ["<b>x</b>", "=1+1", "../up"]),
        "-o",
        tmp_path / "out",
    )
    assert {row["id"] for row in read_rows(tmp_path / "out" / "summary.csv")} == {"<b>x</b>", "'=1+1", "../up"}
    assert "<b>x" not in (tmp_path / "out" / "index.html").read_text()
    assert len(stamps(tmp_path / "out")) == 3


def test_a_rerun_after_a_kill_does_only_what_is_missing(cli, slice_folder, tmp_path):
    table, output = write_pairs(tmp_path / "pairs.csv", slice_folder, range(15)), tmp_path / "out"
    process = subprocess.Popen([sys.executable, "-m", "monai_hrnet", "batch", table, "-o", output])
    while len(stamps(output)) < 2 and process.poll() is None:
        time.sleep(0.01)
    process.kill()
    process.wait()
    before = stamps(output)
    assert cli("batch", table, "-o", output)[0] == 0
    assert stamps(output).items() > before.items()
    assert len(stamps(output)) == 15
    assert not list(output.rglob(".partial*"))


def test_two_processes_share_the_pairs(slice_folder, tmp_path):
    table = write_pairs(tmp_path / "pairs.csv", slice_folder, "abcde")
    command = [*TWO_PROCESSES, "-m", "monai_hrnet", "batch", table, "-o", tmp_path / "out", "--device", "cpu"]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    assert "3/3" in printed
    assert "2/2" in printed
    assert sorted(row["id"] for row in read_rows(tmp_path / "out" / "summary.csv")) == list("abcde")


def test_ids_come_from_the_paths_and_must_differ(tmp_path):
    (path := tmp_path / "p.csv").write_text(
        "Fixed;Moving\n\ns1/t1.nii;s1/pet.nii\ns2/t1.nii;s2/pet.nii\n", encoding="utf-8-sig"
    )
    assert [(pair.id, pair.fixed) for pair in pairs_from_csv(path)] == [
        (f"s{n}_pet", tmp_path / f"s{n}/t1.nii") for n in (1, 2)
    ]
    path.write_text("fixed,moving,id\na,b,One\nc,d,one\n")
    with pytest.raises(InputError, match="lines 2 and 3"):
        pairs_from_csv(path)


def test_bids_pairs_by_session_then_subject_and_reports_the_rest(tmp_path):
    names = """1/ses-a/anat/own_T1w 1/ses-b/anat/other_T1w 1/ses-a/pet/1a_pet 1/ses-c/pet/1c_pet
        2/ses-a/anat/only_T1w 2/ses-a/anat/only_T2w 2/ses-b/pet/2b_pet 3/pet/3_pet"""
    for name in names.split():
        (path := tmp_path / f"sub-{name}.nii.gz").parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    pairs = {pair.id: pair for pair in pairs_from_bids(tmp_path)}
    assert (pairs["1a"].fixed.name, pairs["2b"].fixed.name) == ("own_T1w.nii.gz", "only_T1w.nii.gz")
    assert "own_T1w.nii.gz, other_T1w.nii.gz" in pairs["1c"].problem
    assert "no MRI" in pairs["3"].problem


def test_bids_pairs_an_mp2rage_and_a_magnitude_image(tmp_path):
    names = "1/anat/1_UNIT1 1/pet/1_pet 2/anat/2_part-mag_T1w 2/anat/2_part-phase_T1w 2/pet/2_pet"
    for name in names.split():
        (path := tmp_path / f"sub-{name}.nii").parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert [pair.fixed.name for pair in pairs_from_bids(tmp_path)] == ["1_UNIT1.nii", "2_part-mag_T1w.nii"]


def test_paths_start_from_the_csv_alone_and_may_have_backslashes(cli, slice_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(slice_folder)
    shutil.copytree(slice_folder / "fixed", tmp_path / "fixed")
    (table := tmp_path / "pairs.csv").write_text("fixed,moving\nfixed\\0.png,moving/0.png\n")
    assert pairs_from_csv(table)[0].fixed.is_file()
    code, errors = cli("batch", table, "-o", tmp_path / "out")
    assert code == 1
    assert f"{tmp_path / 'moving/0.png'}: no such file" in errors


@pytest.mark.parametrize(("name", "text"), [("index.html", "<p>Mine"), ("summary.csv", "id,status,age\n1,well,70\n")])
def test_the_users_own_files_are_refused_before_any_work(cli, slice_folder, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert_one_line(cli("batch", write_pairs(tmp_path / "pairs.csv", slice_folder, "a"), "-o", tmp_path), 2, name)
    assert {path.name for path in tmp_path.iterdir()} == {name, "pairs.csv"}
    assert (tmp_path / name).read_text() == text


def test_an_edited_summary_is_kept(cli, slice_folder, tmp_path):
    call = "batch", write_pairs(tmp_path / "pairs.csv", slice_folder, "a"), "-o", tmp_path / "out"
    assert cli(*call)[0] == 0
    with (tmp_path / "out" / "summary.csv").open("a") as file:
        file.write("checked by me")
    assert_one_line(cli(*call), 2, "has been changed")
    assert cli(*call, "--overwrite")[0] == 0


def test_a_second_batch_on_one_output_is_refused(cli, slice_folder, tmp_path):
    with sole_writer(tmp_path / "out"):
        outcome = cli("batch", write_pairs(tmp_path / "pairs.csv", slice_folder, "a"), "-o", tmp_path / "out")
    assert_one_line(outcome, 2, "Another run")


def test_no_page_names_a_file_or_a_folder(cli, scene, tmp_path):
    folder = tmp_path / "Jane Roe"
    mri = nifti(values_of(scene.mri), scene.mri.affine)
    mri.set_qform(np.eye(4), 1)  # which is noted
    write_nifti(folder / "roe_mri.nii", mri)
    write_nifti(folder / "roe_pet.nii", scene.pet)
    write_nifti(folder / "roe_late.nii", scene.pet, FrameDuration=[1, 2])
    rows = [f"Jane Roe/roe_mri.nii,Jane Roe/roe_{name}.nii" for name in ("pet", "late", "absent")]
    (tmp_path / "pairs.csv").write_text("\n".join(["fixed,moving", *rows]))
    assert cli("batch", tmp_path / "pairs.csv", "-o", tmp_path / "out")[0] == 1
    pages = [*(tmp_path / "out").rglob("*.html"), *(tmp_path / "out").rglob("quality.json")]
    texts = [re.sub(r'data:image[^"]*', "", page.read_text()) for page in pages]
    assert len(pages) == 4
    assert all("qform" in text and not re.search("roe|jane", text.lower()) for text in texts)


def test_a_study_of_format_1_is_run_again_without_a_refusal(cli, tmp_path):
    output = shutil.copytree(ROOT / "tests" / "stored" / "study_1", tmp_path / "out")
    before = stamps(output)
    assert cli("batch", ROOT / "tests" / "stored" / "inputs_1" / "pairs.csv", "-o", output, "--task", "rgb-ir")[0] == 0
    assert stamps(output) == before
    assert [row["status"] for row in read_rows(output / "summary.csv")] == ["good"]
