"""Conformal prediction intervals: quantiles of held-out residuals, each divided by the noise expected in its row.

The noise is a product of factors, one for each column that the size of residuals measurably depends on.
The quantiles are taken within bands of the prediction, since skew differs between low and high predictions.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from shrinkboost.data.cells import FIRST_LEVEL
from shrinkboost.data.examples import Examples
from shrinkboost.errors import DataError, SettingError, counted
from shrinkboost.explain.bands import band_edges, band_of, plain_columns
from shrinkboost.explain.checking import central_line
from shrinkboost.losses import links
from shrinkboost.losses.regression import Tweedie
from shrinkboost.model.base import Model
from shrinkboost.model.evidence import PREDICTION, NoiseFactor, Residuals, Spread, kept_ranks

_MOST_FACTORS, _MOST_LEVELS = 8, 256
_PRIOR_ROWS = 10.0  # of average noise, added to each band
_BAND_ROWS = 1000  # with fewer, the quantiles in the tails are too rough
_MANY_ZEROS = 0.05


def _centre_and_scale(model: Model, scores: NDArray, exposure: NDArray | None) -> tuple[NDArray, NDArray]:
    """The predicted total, and its standard deviation as the loss has it, up to a constant."""
    loss, size = model.task.loss, np.ones(scores.shape[1]) if exposure is None else exposure
    rate = loss.link.predict(np.sort(scores, axis=0) if len(scores) > 1 else scores)[central_line(loss)]
    return rate * size, np.sqrt(size * rate**loss.power if isinstance(loss, Tweedie) else size)


def _bands(values: NDArray, edges: NDArray | None) -> NDArray:
    return values if edges is None else band_of(values, edges)


def _fit_noise(model: Model, columns: dict[int, NDArray], sizes: NDArray) -> tuple[tuple[NoiseFactor, ...], NDArray]:
    """The factors, and each row's product of them as if its own residual had been left out.

    The fit is to square roots of the sizes, which a few huge residuals cannot sway.
    """
    roots, product, noise, candidates = np.sqrt(sizes), np.ones(len(sizes)), [], []
    if not roots.std() > 0:
        return (), product
    roots = np.minimum(roots / roots.mean(), 10)
    for index, values in columns.items():
        column = model.task.schema.columns[index]
        edges = None if index != PREDICTION and column.kind == "category" else band_edges(values, 10)
        count = len(column.levels) + FIRST_LEVEL if edges is None else len(edges) + 2
        if count <= _MOST_LEVELS:
            bands = _bands(values, edges)
            candidates.append((index, edges, bands, np.bincount(bands, minlength=count)))

    def surprise(bands: NDArray, rows: NDArray, variance: float) -> float:
        """A chi-squared statistic, less what chance would seldom reach."""
        excess = np.bincount(bands, roots, len(rows)) - rows
        return float((excess**2 / (rows + _PRIOR_ROWS)).sum() - variance * (2 * np.count_nonzero(rows) + 8))

    roots /= roots.mean()
    variance = float(roots.var())
    first_look = np.array([surprise(*candidate[2:], variance) for candidate in candidates])
    for place in np.argsort(-first_look, kind="stable")[: min(np.count_nonzero(first_look > 0), _MOST_FACTORS)]:
        index, edges, bands, rows = candidates[place]
        if surprise(bands, rows, float(roots.var())) > 0:
            sums, counts = np.bincount(bands, roots, len(rows)) + _PRIOR_ROWS, rows + _PRIOR_ROWS
            noise.append(NoiseFactor(index, edges, (sums / counts) ** 2))
            product *= ((sums[bands] - roots) / (counts[bands] - 1)) ** 2
            roots /= (sums / counts)[bands]
            roots /= roots.mean()
    return tuple(noise), product


def _prediction_edges(centre: NDArray) -> NDArray:
    """Tied predictions may leave a band short of rows; it then joins its neighbour."""
    ordered, count, ends = np.sort(centre), min(len(centre) // _BAND_ROWS, 10), [0]
    for end in ordered.searchsorted(ordered[np.arange(1, count) * len(centre) // max(count, 1)], "right"):
        if min(end - ends[-1], len(centre) - end) >= _BAND_ROWS / 2:
            ends.append(end)
    return ordered[np.array(ends[1:], np.intp) - 1]


def calibrate(model: Model, examples: Examples, scores: NDArray, columns: Sequence[int]) -> Spread:
    """`columns` are those that the noise may depend on. Each row counts once, whatever its weight."""
    centre, scale = _centre_and_scale(model, scores, examples.exposure)
    y = examples.target.y if examples.exposure is None else examples.target.y * examples.exposure
    candidates = {PREDICTION: centre} | plain_columns(examples.cells, columns)
    noise, product = _fit_noise(model, candidates, np.abs(y - centre) / scale)
    scaled, edges, residuals = (y - centre) / (scale * product), _prediction_edges(centre), []
    bands, never_negative = band_of(centre, edges), model.task.loss.link == links.LOG
    for band in range(len(edges) + 1):
        own = np.flatnonzero(bands == band)
        from_zero = never_negative and np.mean(y[own] == 0) > _MANY_ZEROS
        residuals.append(Residuals(len(own), np.sort(scaled[own])[kept_ranks(len(own)) - 1], bool(from_zero)))
    return Spread(noise, edges, tuple(residuals))


def _limits(residuals: Residuals, coverage: float) -> tuple[float, float]:
    """The order statistics that a new residual falls between with at least this chance."""
    tail = (1 - coverage) / (1 if residuals.from_zero else 2)
    outside = math.floor(tail * (residuals.rows + 1) + 1e-9)
    if not outside:
        raise DataError(
            f"coverage={coverage} needs {counted(math.ceil(1 / tail - 1 - 1e-9), 'held-out row')} with similar "
            f"predictions, and the model has {residuals.rows:,}. Ask for less, or fit on more rows."
        )
    low, high = np.interp([outside, residuals.rows + 1 - outside], kept_ranks(residuals.rows), residuals.values)
    return low, max(high, 0.0) if residuals.from_zero else high


def predict_interval(
    model: Model, X: object, coverage: float, n_jobs: int | None = None, quiet: bool = False
) -> NDArray:
    """(rows, 2): the lower and upper ends, as totals if the model has an exposure."""
    if model.task.classes is not None:
        raise SettingError("Intervals are for regressors. A classifier's probabilities say how sure it is.")
    if not (isinstance(coverage, float | np.floating) and 0 < coverage < 1):
        raise SettingError(f"coverage must be a number between 0 and 1, such as 0.9; not {coverage!r}.")
    if model.evidence is None or (spread := model.evidence.spread) is None:
        raise SettingError(
            "Intervals need held-out rows, and this fit had none. Fit with X_val and y_val (--validation or --test on "
            "the command line), or call calibrate(X_val, y_val) with rows that the fit never saw."
        )
    limits = np.array([_limits(residuals, coverage) for residuals in spread.residuals])
    cells, offset, exposure = model.read(X)
    scores = model.cell_scores(cells, n_jobs, quiet) + (0 if offset is None else offset)
    centre, scale = _centre_and_scale(model, scores, exposure)
    for factor in spread.noise:
        values = centre if factor.column == PREDICTION else cells.column(factor.column)
        scale = scale * factor.factors[_bands(values, factor.edges)]
    bands = band_of(centre, spread.edges)
    ends = centre[:, None] + scale[:, None] * limits[bands]
    ends[np.array([residuals.from_zero for residuals in spread.residuals])[bands], 0] = 0
    return np.maximum(ends, 0) if model.task.loss.link == links.LOG else ends
