from xml.etree import ElementTree

import pytest
from django.template import Context, Template
from django.utils import translation

from review.reports.agreement.axes import build_kappa_axis, build_proportion_axis
from review.reports.agreement.intervals import Estimate


def render_svg(tag, **context):
    return ElementTree.fromstring(Template("{% load charts %}{% " + tag + " %}").render(Context(context)))


def read_tick_labels(axis):
    return [(text.get("x"), text.text) for text in render_svg("render_axis_labels axis", axis=axis)]


def read_interval_positions(estimate, axis):
    svg = render_svg("render_interval_chart estimate axis", estimate=estimate, axis=axis)
    line = svg.find("line[@class='reach']")
    return line.get("x1"), svg.find("circle").get("cx"), line.get("x2")


@pytest.mark.parametrize("language", ["en", "zh-hans"])
@pytest.mark.parametrize(
    ("build_axis", "estimate", "expected_positions"),
    [
        (build_kappa_axis, Estimate(0.6, 0.45, 0.75), ("45.00%", "60.00%", "75.00%")),
        (build_kappa_axis, Estimate(0.1, -0.2, 0.4), ("20.00%", "40.00%", "60.00%")),
        (build_kappa_axis, Estimate(-0.4, -0.8, 0), ("10.00%", "30.00%", "50.00%")),
        (build_proportion_axis, Estimate(0, 0, 0.04), ("0.00%", "0.00%", "80.00%")),
        (build_proportion_axis, Estimate(0.1, 0.05, 0.2), ("20.00%", "40.00%", "80.00%")),
        (build_proportion_axis, Estimate(0.9, 0.7, 1), ("70.00%", "90.00%", "100.00%")),
    ],
)
def test_whole_interval_is_drawn_to_scale(build_axis, estimate, expected_positions, language):
    with translation.override(language):
        assert read_interval_positions(estimate, build_axis([None, estimate])) == expected_positions


def test_tick_labels_are_aligned_with_grid_lines():
    axis = build_kappa_axis([Estimate(-0.1, -0.3, 0.1)])
    expected_ticks = [("0.00%", "−0.5"), ("33.33%", "0.0"), ("66.67%", "0.5"), ("100.00%", "1.0")]
    assert read_tick_labels(axis) == expected_ticks
    empty_chart = render_svg("render_interval_chart None axis", axis=axis)
    assert [element.get("x1") for element in empty_chart] == [position for position, _label in expected_ticks]


@pytest.mark.parametrize(
    ("upper_bounds", "expected_last_label"),
    [([0.05], "5%"), ([0.051], "10%"), ([0.02, 0.25], "25%"), ([0.5], "50%"), ([0.51], "100%"), ([], "100%")],
)
def test_proportion_axis_is_the_shortest_that_holds_every_interval(upper_bounds, expected_last_label):
    axis = build_proportion_axis(Estimate(0, 0, upper_bound) for upper_bound in upper_bounds)
    assert read_tick_labels(axis)[-1] == ("100.00%", expected_last_label)
