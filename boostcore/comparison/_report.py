"""The HTML report, and its tables alone for notebooks. The template escapes all text."""

import base64
import io
from collections.abc import Callable
from functools import partial
from typing import Any

from boostcore._version import __version__
from boostcore.comparison import _plots as plots
from boostcore.comparison import _tables as tables
from boostcore.comparison._measures import AXIS_NAMES
from boostcore.comparison._result import Results
from boostcore.comparison._verdict import SIGNIFICANT, verdict

_CLASSES_SHOWN = 40
_TEST_NAMES = {"paired": "Paired P-values", "binomial": "Binomial P-values"}
_TEST_CAPTIONS = {
    "paired": "From the two models' results on the same rows.",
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
    return environment.get_template(template).render(
        title=tables.printable(comparison.title or ""),
        summary=tables.summary(comparison),
        legend=tables.legend(comparison),
        verdict=tables.printable(verdict(comparison)),
        baseline=comparison.baseline.name,
        lacks_curves=not any(result.curves for result in comparison),
        sections=sections,
        grid=_grid(comparison),
        version=__version__,
    )


def _section(part: Results) -> dict[str, Any]:
    def table(headings: list[str], rows: list[list[str]]) -> dict[str, Any]:
        return {"headings": headings, "rows": rows}

    recall_title, headings, rows = tables.recall_cells(part, _CLASSES_SHOWN)
    return table(*tables.cells(part)) | {
        "setting": str(part.settings[0]),
        "verdict": tables.printable(verdict(part)),
        "notes": tables.notes(part),
        "used": table(*tables.setting_cells(part)),
        "recall": table(headings, rows) | {"title": recall_title},
    }


def _grid(comparison: Results) -> dict[str, Any] | None:
    """Every cell's score in one table, with a row for each loss that is ever distinct, and the baseline."""
    if (n_settings := len(comparison.settings)) == 1:
        return None
    rows = {result.name: [tables.printable(result.name)] for result in comparison.distinct()}
    for result in [*comparison, *[comparison.baseline] * n_settings]:
        if result.name in rows or result is comparison.baseline:
            row = rows.setdefault(result.name, [result.name])
            row.append("failed" if result.failure else comparison.criterion.format(result.score))
    title = tables.printable(comparison.criterion.label)
    return {"title": title, "headings": ["loss", *map(str, comparison.settings)], "rows": list(rows.values())}


def _figures(part: Results) -> list[dict[str, str]]:
    plots.require_matplotlib()
    ranked, figures = part.distinct().ranked(), []
    label = tables.printable(part.criterion.label)

    def add(title: str, caption: str, plot: Callable[..., Any], n_rows: int | None = None) -> None:
        width, height = plots.FIGURE_SIZE
        size = width, height if n_rows is None else 1.1 + 0.28 * n_rows
        figures.append({"title": title, "caption": caption, "image": _as_image(partial(plot, part), size)})

    has_curves, has_log_loss = any(r.curves for r in ranked), any(r.log_loss is not None for r in ranked)
    if has_curves:
        caption = "A line that turns upward has begun to overfit. The table reports its end, never its dip."
        add(f"Test {AXIS_NAMES[part.kind][1]} by round", caption, partial(plots.loss_by_round, rows="test"))
    for test in reversed(part.tests) if len(ranked) > 1 else ():
        caption = f"{_TEST_CAPTIONS[test]} A blue cell says that its row beats its column: light below "
        caption += f"{SIGNIFICANT}, dark below 0.001. Not corrected for the number of pairs."
        add(
            f"{_TEST_NAMES[test]} for {label}", caption, partial(plots.p_value_matrix, test=test), len(ranked)
        )
    if has_curves and has_log_loss:
        add("Test error by round", "The table reports each line's end, never its dip.", plots.error_by_round)
    if has_curves:
        add("Training loss by round", "One measure for all, whatever each minimises.", plots.loss_by_round)
    if ranked:
        caption = f"{'Higher' if part.criterion.higher_is_better else 'Lower'} and further left is better."
        add(f"Test {label} against time", caption, plots.error_by_time)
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
