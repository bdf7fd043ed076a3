import numpy as np
import pytest

from monai_hrnet.alignment.judge import Judge, LinearModel
from monai_hrnet.training.calibration import OWN, STRANGER, Example, fit_judge

BLANK = Judge(30.0, 0.3, LinearModel(0, {"log residual": 0}), LinearModel(0, {"log residual": 0}))


def examples(seed, count=400):
    random = np.random.RandomState(seed)
    for residual in np.exp(random.uniform(-1, 0.5, count)):
        yield Example(OWN, {"residual": residual, "overlap": 1}, residual**2 * np.exp(random.normal(0, 0.3)))
        yield Example(STRANGER, {"residual": 5 * residual, "overlap": 1})


def test_the_fitted_bound_holds_nine_times_in_ten_on_new_cases_and_strangers_fail():
    judge = fit_judge(list(examples(0)), BLANK, stiffness=0.1)
    own, strangers = ([one for one in examples(1) if one.kind == kind] for kind in (OWN, STRANGER))
    assert judge.error.weights["log residual"] == pytest.approx(2, abs=0.2)
    assert 0.87 < np.mean([one.error <= judge.bound(one.evidence) for one in own]) < 0.97
    assert all(judge.passes(one.evidence) for one in own)
    assert not any(judge.passes(one.evidence) for one in strangers)
    assert Judge.from_json(judge.to_json()) == judge


def test_what_the_examples_dont_show_is_kept():
    judge = fit_judge(list(examples(0)), BLANK, stiffness=0.1)
    worse = [Example(OWN, {"residual": 1.0, "overlap": 1}, 5.0)] * 30
    refitted = fit_judge(worse, judge, stiffness=3)
    assert refitted.belonging == judge.belonging
    assert refitted.bound(worse[0].evidence) > 4
