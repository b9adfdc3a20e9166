"""95% confidence intervals."""

from math import sqrt
from statistics import NormalDist
from typing import NamedTuple

_Z_QUANTILE = NormalDist().inv_cdf(0.975)
_T_QUANTILES = (
    *(12.7062047, 4.3026527, 3.1824463, 2.7764451, 2.5705818, 2.4469119, 2.3646243, 2.3060041),
    *(2.2621572, 2.2281389, 2.2009852, 2.1788128, 2.1603687, 2.1447867, 2.1314495, 2.1199053),
)


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def compute_wilson_interval(successes: float, total: float) -> Estimate | None:
    """Return `successes / total` with its Wilson interval, which is also valid near 0 and 1. Return None if `total` is
    0.
    """
    if not total:
        return None
    proportion, correction = successes / total, _Z_QUANTILE**2 / total
    center = (proportion + correction / 2) / (1 + correction)
    margin = _Z_QUANTILE * sqrt(proportion * (1 - proportion) / total + correction / (4 * total)) / (1 + correction)
    return Estimate(proportion, center - margin if successes else 0.0, center + margin if successes < total else 1.0)


def compute_t_quantile(degrees_of_freedom: int) -> float:
    """Return the 97.5% quantile of Student's t, accurate to 1e-6. Importing SciPy would take longer than rendering the
    page.
    """
    if degrees_of_freedom <= len(_T_QUANTILES):
        return _T_QUANTILES[degrees_of_freedom - 1]
    z = _Z_QUANTILE
    terms = (  # Abramowitz and Stegun, 26.7.5
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return sum(term / degrees_of_freedom**power for power, term in enumerate(terms))
