import multiprocessing
import threading
import time

import numpy as np
import pytest
import torch

from monai_hrnet import register
from monai_hrnet.geometry.grid import Grid
from monai_hrnet.io.image import Image
from monai_hrnet.threads import side_by_side, whole_jobs


@pytest.fixture
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


@pytest.mark.usefixtures("three_threads")
def test_jobs_run_at_once_on_one_torch_thread_each_and_the_callers_count_returns():
    together = threading.Barrier(3, timeout=60)

    def job(_):
        together.wait()
        return torch.get_num_threads()

    with pytest.raises(KeyError), whole_jobs(), whole_jobs():
        assert side_by_side(job, range(3)) == [1, 1, 1]
        raise KeyError
    assert torch.get_num_threads() == 3


def test_the_number_of_threads_changes_no_result(scene, result, three_threads):
    found = register(scene.mri, scene.pet)
    assert scene.distance(found.mapping, result.mapping.matrix) < 0.01
    assert torch.get_num_threads() == 3


@pytest.mark.usefixtures("three_threads")
def test_a_failed_job_stops_the_rest_and_nothing_runs_on():
    started, failed = [], threading.Event()

    def job(number):
        started.append(number)
        if number == 0:
            failed.set()
            raise KeyError
        failed.wait(60)
        time.sleep(0.01)

    with pytest.raises(KeyError):
        side_by_side(job, range(10_000))
    count = len(started)
    time.sleep(0.05)
    assert len(started) == count < 10_000


@pytest.mark.usefixtures("three_threads")
def test_a_forked_process_makes_workers_of_its_own():
    assert side_by_side(abs, [-1, -2, -3]) == [1, 2, 3]
    child = multiprocessing.get_context("fork").Process(target=side_by_side, args=(abs, [-1, -2, -3]), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.usefixtures("three_threads")
def test_two_images_are_read_at_once():
    together = threading.Barrier(2, timeout=30)

    def frames():
        together.wait()
        yield np.arange(8.0).reshape(2, 2, 2)

    images = [Image("", Grid((2, 2, 2), np.eye(4)), 1, frames) for _ in range(2)]
    assert side_by_side(lambda image: image.reference.max(), images) == [7, 7]
