import nibabel as nib
import numpy as np
import pytest

from monai_hrnet import InputError, SuspectResultWarning, UsageError, load_result, regional_uptake, register
from monai_hrnet.geometry.grid import move_points, upright_grid
from monai_hrnet.geometry.mapping import PointMapping, Resampler
from monai_hrnet.geometry.misalignment import rigid_matrix
from monai_hrnet.io.transforms import write_matrix
from monai_hrnet.simulation.head import draw_head
from monai_hrnet.simulation.phantom import phantom_anatomy
from monai_hrnet.uptake.names import built_in_names, read_names
from tests.support import (
    assert_one_line,
    ball,
    freesurfer_labels,
    grid_of,
    nifti,
    read_rows,
    series_of,
    values_of,
    write_nifti,
)  # fmt: skip


def by_label(result, labels, **options):
    return {row["label"]: row for row in regional_uptake(result, labels, **({"reference": [8, 47]} | options))}


def truly_aligned(scene, pet, folder):
    write_matrix(start := folder.with_suffix(".tfm"), scene.truth, 3)
    return register(scene.mri, pet, start=start, keep_start=True, output_grid="header").save(folder)


def on_grid(labels, grid):
    return nifti(
        Resampler(PointMapping(np.eye(4)), grid_of(labels), grid)(values_of(labels), nearest=True)[0],
        grid.voxel_to_world,
    )


@pytest.fixture(scope="module")
def wanted(saved, aseg):
    return by_label(saved, aseg)


def test_an_unscanned_part_counts_as_missing_however_it_is_stored(cli, scene, aseg, wanted, tmp_path):
    height = move_points(np.linalg.inv(scene.truth), grid_of(scene.pet).points())[2]
    shares = {
        "nan": np.where(height > -42, 1, np.nan),
        "zeros": height > -42,
        "blended": ((height + 43) / 2.4).clip(0, 1),
    }
    aseg.to_filename(tmp_path / "aseg.nii")
    found = {}
    for kind, share in shares.items():
        folder = truly_aligned(
            scene, scene.pet_with((values_of(scene.pet) * share).astype(np.float32)), tmp_path / kind
        )
        outcome = cli("regions", folder, tmp_path / "aseg.nii", "--reference", "8,47", "-o", tmp_path / f"{kind}.csv")
        assert_one_line(outcome, 3, "Left-Cerebellum-Cortex", "covers only")
        found[kind] = {int(row["label"]): row for row in read_rows(tmp_path / f"{kind}.csv")}
        assert float(found[kind][3]["suvr"]) == pytest.approx(float(found["nan"][3]["suvr"]), rel=0.015)
        assert float(found[kind][8]["coverage"]) == pytest.approx(0.5, abs=0.07)
    assert float(found["zeros"][3]["suvr"]) == pytest.approx(wanted[3]["suvr"], rel=0.1)
    with pytest.warns(SuspectResultWarning, match="covers only"):
        by_label(tmp_path / "zeros", aseg)


def test_true_zeros_in_a_noisy_frame_and_in_a_ventricle_stay_data(scene, aseg, result, tmp_path):
    labels = result.inverse().apply(aseg)[0].numpy()
    noisy = (values_of(scene.pet) + np.random.RandomState(0).normal(0, 0.4, scene.pet.shape)).clip(0) * (labels != 4)
    rows = by_label(truly_aligned(scene, scene.pet_with(noisy.astype(np.float32)), tmp_path / "o"), aseg)
    assert {row["coverage"] for label, row in rows.items() if label != 16} == {1}
    assert rows[2]["mean"] == pytest.approx(noisy[labels == 2].mean(), rel=0.01)
    assert rows[4]["mean"] < 0.03


@pytest.mark.parametrize("kind", ["cropped", "finer", "reoriented", "coarse and oblique", "float"])
def test_right_labels_are_taken_on_any_grid(saved, aseg, wanted, kind):
    oblique = upright_grid(np.zeros(3), (110,) * 3, 1.9)
    oblique = type(oblique)(
        oblique.shape, rigid_matrix(np.array([20, 5, 9]), np.zeros(3), np.zeros(3)) @ oblique.voxel_to_world
    )
    labels = {
        "cropped": lambda: aseg.slicer[20:-20, 20:-35, 50:-15],
        "finer": lambda: on_grid(aseg, upright_grid(np.zeros(3), (230, 270, 250), 0.7)),
        "reoriented": lambda: aseg.as_reoriented([[2, -1], [0, 1], [1, -1]]),
        "coarse and oblique": lambda: on_grid(aseg, oblique),
        "float": lambda: nifti(values_of(aseg).astype(np.float32), aseg.affine),
    }[kind]()
    assert by_label(saved, labels)[3]["suvr"] == pytest.approx(wanted[3]["suvr"], rel=0.01)


def test_a_few_hand_drawn_regions_are_taken(scene, saved):
    drawn = ball(scene.mri, np.array([20, -44, -42]), 10) + 2 * ball(scene.mri, np.array([30, 20, 30]), 8)
    rows = by_label(saved, nifti(drawn.astype(np.uint8), scene.mri.affine), reference=[1])
    assert (rows[1]["suvr"], rows[2]["name"]) == (1, "")


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("stranger", "edges"),
        ("moved", "not this MRI's"),
        ("session", "moved by"),
        ("carried", "carried"),
        ("image", "not a label map"),
    ],
)
def test_labels_that_arent_this_mris_are_refused(scene, head, aseg, result, saved, kind, cause):
    labels = {
        "stranger": lambda: freesurfer_labels(
            draw_head(phantom_anatomy(7), np.random.RandomState(2), disease=0), np.diag([0.96, 0.94, 0.97, 1])
        ),
        "moved": lambda: freesurfer_labels(head, rigid_matrix(np.array([12, 0, 0]), np.array([0, 25, 0]), np.zeros(3))),
        "session": lambda: freesurfer_labels(head, rigid_matrix(np.array([2, 0, 1]), np.array([1, 0, 2]), np.zeros(3))),
        "carried": lambda: result.inverse().apply(aseg),
        "image": lambda: nib.MGHImage(head.t1, aseg.affine),
    }[kind]()
    with pytest.raises(InputError, match=cause):
        regional_uptake(saved, labels)


def test_real_labels_fit_their_own_mri_and_no_other(data):
    from monai_hrnet.io.read import read_image
    from monai_hrnet.results.belonging import anatomy_of
    from monai_hrnet.results.label_fit import fit_labels

    anatomy = anatomy_of(read_image(data / "brains/sub-0003/T1.mgz"))
    own, other = (fit_labels(read_image(data / f"brains/sub-000{n}/aseg.mgz"), anatomy) for n in (3, 2))
    assert own.follows_edges
    assert other.fault


def test_regions_have_names_and_can_be_merged(saved, aseg, wanted):
    rows = by_label(
        saved, aseg, reference="cerebellum-cortex", merge={"striatum": ["Left-Caudate", 50], "grey": "*Cerebral-Cortex"}
    )
    assert (rows[11]["name"], rows[11]["suvr"]) == ("Left-Caudate", wanted[11]["suvr"])
    pooled = np.average([wanted[n]["mean"] for n in (11, 50)], weights=[wanted[n]["voxels"] for n in (11, 50)])
    assert (rows["11+50"]["name"], rows["11+50"]["mean"]) == ("striatum", pytest.approx(pooled))
    assert by_label(saved, aseg, reference="grey", merge=["grey=3,42"])["3+42"]["suvr"] == 1
    assert rows["3+42"]["voxels"] == wanted[3]["voxels"] + wanted[42]["voxels"]
    with pytest.raises(UsageError, match="Did you mean Left-Cerebellum-Cortex"):
        by_label(saved, aseg, reference="cerebellum")


@pytest.mark.parametrize(
    "text",
    ["# A table\n\n0 Unknown 0 0 0 0\n8  Left-Hind 1 2 3 0\n", "\ufeffname\tindex\r\nUnknown\t0\r\nLeft-Hind\t8\r\n"],
)
def test_names_come_from_a_colour_table_or_a_dseg_table(tmp_path, text):
    (tmp_path / "names.txt").write_bytes(text.encode())
    assert read_names(tmp_path / "names.txt") == {0: "Unknown", 8: "Left-Hind"}


def test_only_freesurfers_maps_get_its_names():
    assert built_in_names([2, 41, 1035])[1035] == "ctx-lh-insula"
    assert built_in_names(range(1, 91)) == built_in_names([2, 8]) == {}


def test_a_window_counts_from_the_injection_and_curves_are_wide(cli, scene, aseg, wanted, tmp_path):
    times = {"FrameTimesStart": [0, 600, 900, 1500], "FrameDuration": [600, 300, 600, 600], "InjectionStart": -2400}
    folder = truly_aligned(
        scene, write_nifti(tmp_path / "pet.nii", series_of(scene.pet, [1, 2, 5, 9]), **times), tmp_path / "o"
    )
    call = "regions", folder, write_nifti(tmp_path / "aseg.nii", aseg), "-o", tmp_path / "r.csv", "--minutes"
    assert_one_line(cli(*call, "60-90"), 1, "minute 40 to 75")
    assert_one_line(cli(*call, "late"), 2, "50-70")
    assert cli(*call, "50-70")[0] == 0
    (row,) = (row for row in read_rows(tmp_path / "r.csv") if row["label"] == "3")
    assert float(row["mean"]) == pytest.approx(wanted[3]["mean"] * (2 + 2 * 5 + 9) / 4, rel=0.01)
    curves = read_rows(tmp_path / "r_tacs.tsv")
    assert list(curves[1].items())[:2] == [("frame_start", "600"), ("frame_end", "900")]
    assert float(curves[1]["Left-Cerebral-Cortex"]) == pytest.approx(2 * wanted[3]["mean"], rel=0.01)
    assert len(load_result(folder).frame_mappings) == 4
