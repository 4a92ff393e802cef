import io
from xml.etree import ElementTree

import matplotlib.image
import numpy as np
import pytest

from ctrbench.reporting import plots
from ctrbench.studies.result import Estimate, Forest, Heatmap, Point


def pixels(plot):
    return matplotlib.image.imread(io.BytesIO(plots.render(plot, "png")))[..., :3]


def where(image, colour):
    return np.nonzero(np.abs(image - matplotlib.colors.to_rgb(colour)).max(axis=-1) < 0.01)


@pytest.mark.parametrize(("index", "names"), [(0, {"$x$", "_a_"}), (1, {"$x$", "</td><script>"}), (2, {"$x$", "<b>"})])
def test_users_text_is_drawn_as_written(awkward, monkeypatch, index, names):
    monkeypatch.setitem(plots._STYLE, "svg.fonttype", "none")  # text as text, not as outlines
    drawing = ElementTree.fromstring(plots.render(awkward.plots[index], "svg"))
    assert names | {"$\\frac$"} <= {element.text for element in drawing.iterfind(".//{*}text")}


def test_a_forest_puts_the_first_point_on_top_and_larger_values_to_the_right():
    points = (Point("a", Estimate(2, 1, 3), strong=True), Point("b", Estimate(-2, -3, -1)))
    image = pixels(Forest("f", "", "", points))
    (strong_rows, strong_columns), (rows, columns) = where(image, "#0072B2"), where(image, "#6B7280")
    assert np.median(strong_rows) < np.median(rows)
    assert strong_columns.min() > np.percentile(columns, 95)


def test_a_heatmap_has_row_zero_on_top():
    image = pixels(Heatmap("h", "", "", "", ("a", "b"), ((0, 1), (0, 0)), ""))
    (high_rows, high_columns), (rows, columns) = where(image, "#fde725"), where(image, "#440154")
    assert np.mean(high_rows) < np.mean(rows)
    assert np.mean(high_columns) > np.mean(columns)


def test_a_pdf_embeds_scalable_fonts_and_repeats_exactly(awkward):
    content = plots.render(awkward.plots[2], "pdf")
    assert content.startswith(b"%PDF")
    assert b"/Type3" not in content
    assert b"CreationDate" not in content
    assert content == plots.render(awkward.plots[2], "pdf")
