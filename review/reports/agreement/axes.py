"""Chart axes for estimates."""

from collections.abc import Iterable
from typing import NamedTuple

from review.reports.agreement.intervals import Estimate


class Axis(NamedTuple):
    start: float
    step: float
    step_count: int
    in_percent: bool

    @property
    def ticks(self) -> list[float]:
        return [self.start + index * self.step for index in range(self.step_count + 1)]

    def normalize_value(self, value: float) -> float:
        """Map `value` linearly onto the axis: 0 at the first tick and 1 at the last."""
        return (value - self.start) / (self.step * self.step_count)


def build_kappa_axis(estimates: Iterable[Estimate | None]) -> Axis:
    """Return an axis from 0 to 1, extended to -0.5 or -1 if an interval in `estimates` starts below 0."""
    min_value = min((estimate.low for estimate in estimates if estimate), default=0)
    if min_value >= 0:
        return Axis(0, 0.2, 5, in_percent=False)
    return Axis(-0.5, 0.5, 3, in_percent=False) if min_value >= -0.5 else Axis(-1, 0.5, 4, in_percent=False)


def build_proportion_axis(estimates: Iterable[Estimate | None]) -> Axis:
    max_value = max((estimate.high for estimate in estimates if estimate), default=1)
    return Axis(0, next((step for step in (0.01, 0.02, 0.05, 0.1) if max_value <= 5 * step), 0.2), 5, in_percent=True)
