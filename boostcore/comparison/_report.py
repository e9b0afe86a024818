"""The HTML report, and its tables alone for notebooks. The template escapes all text."""

import base64
import io
from collections.abc import Callable
from functools import partial
from typing import Any

from boostcore._version import __version__
from boostcore.comparison import _plots as plots
from boostcore.comparison import _tables as tables
from boostcore.comparison._result import Results

_CLASSES_SHOWN = 40
_TEST_NAMES = {"paired": "Paired P-values", "binomial": "Binomial P-values"}
_TEST_CAPTIONS = {
    "paired": "From the two losses' errors on the same rows.",
    "binomial": "From the two error rates alone, as in Li's paper on ABC-LogitBoost.",
}


def as_fragment(comparison: Results) -> str:
    return _render("tables.html.jinja", comparison, [_section(part) for part in comparison.by_setting()])


def as_page(comparison: Results) -> str:
    sections = [_section(part) | {"figures": _figures(part)} for part in comparison.by_setting()]
    return _render("report.html.jinja", comparison, sections)


def _render(template: str, comparison: Results, sections: list[dict[str, Any]]) -> str:
    import jinja2

    loader = jinja2.PackageLoader("boostcore.comparison", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    classes = [] if comparison.classes is None else comparison.classes.tolist()
    return environment.get_template(template).render(
        title=tables.printable(comparison.title or ""),
        summary=tables.summary(comparison),
        legend=tables.legend(comparison),
        classes=[tables.printable(label) for label in classes[:_CLASSES_SHOWN]],
        n_more_classes=len(classes[_CLASSES_SHOWN:]),
        lacks_curves=not any(result.curves for result in comparison),
        sections=sections,
        grid=_grid(comparison),
        version=__version__,
    )


def _section(part: Results) -> dict[str, Any]:
    headings, rows = tables.cells(part)
    section = {
        "setting": str(part.settings[0]),
        "headings": headings,
        "rows": rows,
        "notes": tables.notes(part),
    }
    return section | {"used": dict(zip(("headings", "rows"), tables.setting_cells(part), strict=True))}


def _grid(comparison: Results) -> dict[str, Any] | None:
    """Every cell's error in one table, with a row for each loss."""
    if len(comparison.settings) == 1:
        return None
    rows: dict[str, list[str]] = {}
    for result in comparison:
        error = format(result.error, "#.5g" if result.error_rate is None else ".2%")
        row = rows.setdefault(result.name, [tables.printable(result.name)])
        row.append("failed" if result.failure else error)
    return {"headings": ["loss", *map(str, comparison.settings)], "rows": list(rows.values())}


def _figures(part: Results) -> list[dict[str, str]]:
    plots.require_matplotlib()
    ranked, figures = part.ranked(), []

    def add(title: str, caption: str, plot: Callable[..., Any], n_rows: int | None = None) -> None:
        width, height = plots.FIGURE_SIZE
        size = width, height if n_rows is None else 1.1 + 0.28 * n_rows
        figures.append({"title": title, "caption": caption, "image": _as_image(partial(plot, part), size)})

    if any(result.curves for result in ranked):
        add("Test error by round", "The table reports each line's end, never its dip.", plots.error_by_round)
        add("Training loss by round", "One measure for all, whatever each minimises.", plots.loss_by_round)
    if ranked:
        add("Error against time", "Lower and further left is better.", plots.error_by_time)
    for test in reversed(part.tests) if len(ranked) > 1 else ():
        caption = f"{_TEST_CAPTIONS[test]} A blue cell says that its row beats its column: light below "
        caption += f"{tables.SIGNIFICANT}, dark below 0.001. Not corrected for the number of pairs."
        add(_TEST_NAMES[test], caption, partial(plots.p_value_matrix, test=test), len(ranked))
    if n_margins := sum(result.margins is not None for result in ranked):
        caption = "The true class's lead in score, as a share of the largest that the model could give. "
        caption += "Lines span the 1st to 99th percentile, bars the middle half; the gap is the median."
        add("Margin distribution", caption, plots.margin_distribution, n_margins)
    return figures


def _as_image(draw: Callable[[Any], Any], size: tuple[float, float]) -> str:
    """Base64 SVG for an <img>, in which a browser runs and fetches nothing."""
    import matplotlib.style
    from matplotlib.figure import Figure

    output = io.BytesIO()
    with matplotlib.style.context("default"):  # the user's style may be dark, or send names through TeX
        figure = Figure(figsize=size, layout="constrained")
        draw(figure.subplots())
        figure.savefig(output, format="svg", metadata={"Date": None})
    return base64.b64encode(output.getvalue()).decode()
