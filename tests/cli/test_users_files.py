"""Nothing of the user's is lost, and a call leaves the process as it found it."""

import os
import pickle
import stat
import subprocess
import sys
import warnings

import nibabel as nib
import numpy as np
import pytest
import torch
from numba.core import caching

import monai_hrnet
from monai_hrnet.bundles import models
from monai_hrnet.compiled import kernel
from monai_hrnet.io import atomic
from tests.support import assert_one_line, write_nifti


def test_the_demo_keeps_the_users_scans(cli, tmp_path):
    (tmp_path / "before_after.png").touch()
    (tmp_path / "mri.nii.gz").write_text("mine")
    assert_one_line(cli("demo", "-o", tmp_path), 2, "not written by this command")
    assert (tmp_path / "mri.nii.gz").read_text() == "mine"


def test_an_inputs_sidecar_is_never_replaced(cli, scene, tmp_path):
    pet = write_nifti(tmp_path / "registered.nii", scene.pet, Units="Bq/mL", Mine=1)
    assert_one_line(cli("register", scene.mri_path, pet, "-o", tmp_path, "--overwrite"), 2, "sidecar")
    assert "Mine" in (tmp_path / "registered.json").read_text()


def test_overwrite_deletes_only_what_we_wrote(cli, slice_folder, tmp_path):
    (tmp_path / "registered.tif").write_text("mine")
    pair = slice_folder / "fixed/0.png", slice_folder / "moving/0.png"
    assert cli("register", *pair, "-o", tmp_path, "--overwrite")[0] == 0
    assert cli("fuse", pair[0], tmp_path / "registered.png", "-o", tmp_path, "--method", "max")[0] == 0
    assert cli("register", *pair, "-o", tmp_path, "--overwrite")[0] == 0
    assert (tmp_path / "registered.tif").read_text() == "mine"
    assert not (tmp_path / "fused.png").exists()


def test_a_killed_runs_folder_is_cleared_and_a_live_ones_is_not(tmp_path):
    script = "import os, sys, pathlib; from monai_hrnet.io.atomic import atomic_folder\n"
    script += "with atomic_folder(pathlib.Path(sys.argv[1])) as partial: (partial / 'scan').touch(); os._exit(0)"
    subprocess.run([sys.executable, "-c", script, tmp_path / "out"], check=True)
    assert len(list(tmp_path.glob(".partial*/scan"))) == 1
    with atomic.atomic_folder(tmp_path / "out") as live:
        atomic.clear_leftovers(tmp_path / "out")
        assert [path for path in tmp_path.iterdir() if path.is_dir()] == [live]
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_the_lock_of_a_run_that_was_killed_just_after_its_work_is_cleared(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / ".partial-0123abcd-out.lock").touch()
    atomic.clear_leftovers(tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_kernels_run_where_no_cache_can_be_written(monkeypatch):
    def nowhere(_locator):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", nowhere)
    assert kernel()(lambda x: 2 * x)(21) == 42


def test_the_callers_settings_change_nothing_and_are_left_alone(scene, result):
    def state():
        return torch.get_rng_state().tolist(), list(nib.imageglobals.logger.handlers), list(warnings.filters)

    models._cached_network.cache_clear()
    torch.set_default_dtype(torch.float64)
    try:
        with torch.autocast("cpu"):
            before, found = state(), monai_hrnet.register(scene.mri_path, scene.pet_path)
            fused = monai_hrnet.fuse(*np.random.RandomState(0).rand(2, 48, 48))
            assert (state(), torch.get_default_dtype(), torch.is_autocast_enabled("cpu")) == (
                before,
                torch.float64,
                True,
            )
    finally:
        torch.set_default_dtype(torch.float32)
    np.testing.assert_array_equal(found.mapping.matrix, result.mapping.matrix)
    np.testing.assert_array_equal(fused, monai_hrnet.fuse(*np.random.RandomState(0).rand(2, 48, 48)))


def test_a_result_can_be_pickled(result):
    wanted = result.registered
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(result)).registered, wanted)


def test_a_folder_that_cant_be_written_gets_one_line(cli, scene, saved, tmp_path):
    (tmp_path / "file").touch()
    assert_one_line(cli("apply", saved, scene.pet_path, "-o", tmp_path / "file" / "x.nrrd"), 1, "file")


@pytest.mark.skipif(os.name != "posix", reason="needs a umask")
def test_a_copied_bundle_follows_the_umask(cli, tmp_path):
    before = os.umask(0o002)
    try:
        assert cli("bundle", "hrnet_rgb", "-o", tmp_path / "copy")[0] == 0
    finally:
        os.umask(before)
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in tmp_path.rglob("*")}
    assert modes == {(True, 0o775), (False, 0o664)}
