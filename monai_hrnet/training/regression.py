"""Fits the verdict's linear models, held towards earlier ones so that a few examples can't wreck them."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from monai_hrnet.alignment.judge import Evidence, LinearModel, term

_CORNER = 0.03  # rounds the quantile loss's corner, in log error, so that it has a gradient

# From the model's outputs, each example's loss and its slope.
_Loss = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def _fit(
    examples: Sequence[Evidence], weights: np.ndarray, loss: _Loss, prior: LinearModel, stiffness: float
) -> LinearModel:
    terms = np.array([[term(evidence, name) for name in prior.weights] for evidence in examples])
    centre, spread = terms.mean(0), terms.std(0) + 1e-3
    design = np.column_stack([(terms - centre) / spread, np.ones(len(terms))])
    before = np.array([prior(evidence) for evidence in examples])
    held = stiffness * np.r_[np.ones(len(centre)), 0.1]

    def total(change: np.ndarray) -> tuple[float, np.ndarray]:
        losses, slopes = loss(before + design @ change)
        return weights @ losses + held @ change**2, design.T @ (weights * slopes) + 2 * held * change

    change = minimize(total, np.zeros(design.shape[1]), jac=True).x
    slopes = change[:-1] / spread
    fitted = {name: round(old + float(new), 4) for (name, old), new in zip(prior.weights.items(), slopes, strict=True)}
    return LinearModel(round(prior.intercept + float(change[-1] - slopes @ centre), 4), fitted)


def fit_log_odds(
    examples: Sequence[Evidence], answers: np.ndarray, weights: np.ndarray, prior: LinearModel, stiffness: float
) -> LinearModel:
    """Logistic regression."""
    signs = np.where(answers, 1.0, -1.0)
    return _fit(
        examples, weights, lambda x: (np.logaddexp(0, -signs * x), -signs * expit(-signs * x)), prior, stiffness
    )


def fit_quantile(
    examples: Sequence[Evidence],
    values: np.ndarray,
    weights: np.ndarray,
    share: float,
    prior: LinearModel,
    stiffness: float,
) -> LinearModel:
    """The model that stays above `share` of the values."""

    def loss(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        excess = (values - x) / _CORNER
        return _CORNER * (np.logaddexp(0, excess) - (1 - share) * excess), 1 - share - expit(excess)

    return _fit(examples, weights, loss, prior, stiffness)
