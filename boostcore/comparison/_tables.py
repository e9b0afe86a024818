"""A comparison as rows: for the terminal, CSV and JSON."""

import csv
import io
import json
from typing import Any

from boostcore._base.spreadsheet import escape_formula
from boostcore._version import __version__
from boostcore.comparison._measures import FIELDS
from boostcore.comparison._result import Result, Results

SIGNIFICANT = 0.05
_COSTS = ("train_seconds", "predict_seconds", "n_rounds", "n_trees")


def format_p(p: float) -> str:
    if p >= 0.001:
        return f"{p:.3f}" if p < 0.1 else f"{p:.2f}"
    return f"{p:.0e}".replace("e-0", "e-") if p >= 1e-99 else "<1e-99"


# The columns that people see, with their headings and formats.
_SHOWN: dict[str, tuple[str, Any]] = {
    "errors": ("errors", "{:,}".format),
    "error_rate": ("error rate", "{:.2%}".format),
    "log_loss": ("log loss", "{:.4f}".format),
    "rmse": ("RMSE", "{:#.5g}".format),
    "mae": ("MAE", "{:#.5g}".format),
    "test_loss": ("test loss", "{:#.5g}".format),
    "train_seconds": ("train s", "{:.2f}".format),
    "predict_seconds": ("predict s", "{:.3f}".format),
    "n_trees": ("trees", "{:,}".format),
    "p_binomial": ("P binom.", format_p),
    "p_paired": ("P paired", format_p),
}
_SETTING_HEADINGS = {
    "n_rounds": "rounds",
    "learning_rate": "rate",
    "max_leaf_nodes": "leaves",
    "min_samples_leaf": "leaf rows",
    "l2_regularization": "L2",
    "max_features": "features",
    "splitter": "splitter",
}


def printable(text: object) -> str:
    """One line, with control characters spelled out so that no terminal or parser acts on them."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in " ".join(str(text).splitlines()))


def records(part: Results) -> list[dict[str, Any]]:
    """One setting's rows, failures last. P-values are against the first row."""
    ranked = part.ranked()
    rows = []
    for result in ranked + [result for result in part if result.failure is not None]:
        row: dict[str, Any] = {"loss": result.name, "max_leaf_nodes": result.max_leaf_nodes}
        row |= {name: getattr(result, name) for name in ("learning_rate", *FIELDS[part.kind], *_COSTS)}
        is_tested = result in ranked[1:]
        row |= {f"p_{t}": part.p_value(result, ranked[0], t) if is_tested else None for t in part.tests}
        if part.is_tuned:  # the leaves and the rate no longer tell which cell of a grid the row is in
            row |= {"setting": str(result.setting), "fold_settings": result.fold_settings}
        rows.append(row | {"note": result.note, "failure": result.failure})
    return rows


def cells(part: Results) -> tuple[list[str], list[list[str]]]:
    """One setting's headings and formatted rows."""
    rows = records(part)
    shown = [name for name in _SHOWN if name in rows[0]]
    body = []
    for row in rows:
        values = ["" if row[name] is None else _SHOWN[name][1](row[name]) for name in shown]
        body.append([printable(row["loss"]), "failed" if row["failure"] else values[0], *values[1:]])
    return ["loss", *(_SHOWN[name][0] for name in shown)], body


def setting_cells(part: Results) -> tuple[list[str], list[list[str]]]:
    """Headings and rows for the settings that the models had. There are no rows unless they were tuned."""
    results = part.ranked() if part.is_tuned else []
    body = [[printable(r.name), *(_span(r, name) for name in _SETTING_HEADINGS)] for r in results]
    return ["loss", *_SETTING_HEADINGS.values()], body


def _span(result: Result, name: str) -> str:
    """A setting's value, or its range over the folds."""
    values = {settings[name] for settings in result.fold_settings if name in settings}
    if all(isinstance(value, (int, float)) for value in values) and values:
        ends = (f"{end:.3g}" if isinstance(end, float) else f"{end:,}" for end in (min(values), max(values)))
        return "-".join(dict.fromkeys(ends))
    return (
        "both"
        if len(values) > 1 and name == "splitter"
        else "/".join(sorted(str(v or "all") for v in values))
    )


def summary(comparison: Results) -> str:
    facts = [str(comparison.target), comparison.split]
    facts += [] if comparison.test_groups is None else ["split by groups"]
    facts += [f"all measured by {comparison.yardstick}"] if comparison.yardstick else []
    facts += [f"{comparison.n_estimators:,} rounds"] if comparison.n_estimators else []
    facts += [] if comparison.test_weights is None else ["weighted"]
    facts += [f"{name}={value!r}" for name, value in comparison.params.items()]
    return printable(", ".join(facts))


def notes(part: Results) -> list[str]:
    """What one setting's numbers do not say."""
    lines = []
    if part.is_tuned:
        lines.append("Each loss was tuned on the training rows alone, and its training time includes that.")
        if peers := [result.name for result in part if result.is_peer]:
            lines.append(f"Not tuned, and run with the library's own defaults: {', '.join(peers)}.")
    elif part.settings[0].learning_rate is None:
        names_by_rate: dict[float | None, list[str]] = {}
        for result in part.ranked():
            names_by_rate.setdefault(result.learning_rate, []).append(result.name)
        rates = sorted(names_by_rate.items(), key=lambda item: len(item[1]))
        listed = [f"{rate:g} for {', '.join(names)}" for rate, names in rates[:-1]]
        listed += [f"{rate:g} for {'the rest' if listed else 'all'}" for rate, _ in rates[-1:]]
        lines += [f"Rate {'; '.join(listed)}."] if listed else []
    lines += [f"{result.name} {result.note}." for result in part if result.note]
    lines += [f"{result.name} failed: {result.failure}" for result in part if result.failure]
    return [printable(line) for line in lines]


def legend(comparison: Results) -> str:
    is_exact = "binomial" in comparison.tests and comparison.test_weights is None
    unit = "row" if comparison.test_groups is None else "group"
    return (
        f"P is one-sided, against the top row: below {SIGNIFICANT}, chance is unlikely to explain the gap. "
        f"The paired test is {'the exact McNemar test' if is_exact else f'a t-test, {unit} by {unit}'}."
        if comparison.tests
        else "There are no P-values, because each row's loss depends on all the others."
    ) + (
        (" Times and trees are means over the folds." if comparison.n_folds > 1 else "")
        + (" A range of settings spans the folds." if comparison.n_folds > 1 and comparison.is_tuned else "")
    )


def as_text(comparison: Results, width: int = 80) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text  # which, unlike a string, is never read as markup

    output = io.StringIO()
    console = Console(file=output, width=width, color_system=None, force_jupyter=False)
    title = f"{printable(comparison.title)}: " if comparison.title else ""
    console.print(Text(title + summary(comparison)))
    rule = box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)

    def tabulate(headings: list[str], rows: list[list[str]]) -> Table:
        table = Table(box=rule, show_edge=False, padding=0 if width < 96 else (0, 0, 0, 1), pad_edge=False)
        table.add_column(headings[0], overflow="fold")
        for heading in headings[1:]:
            table.add_column(heading.replace(" ", "\n"), justify="right", no_wrap=True)
        for row in rows:
            table.add_row(*map(Text, row))
        return table

    for part in comparison.by_setting():
        console.print(
            Text(f"\n{part.settings[0]}"), tabulate(*cells(part)), *map(Text, notes(part)), sep="\n"
        )
        headings, rows = setting_cells(part)
        if rows:
            console.print(Text("\nSettings used"), tabulate(headings, rows), sep="\n")
    console.print(Text("\n" + legend(comparison)))
    return "\n".join(line.rstrip() for line in output.getvalue().splitlines())


def as_records(comparison: Results) -> list[dict[str, Any]]:
    return [record for part in comparison.by_setting() for record in records(part)]


def as_csv(comparison: Results) -> str:
    rows = as_records(comparison)
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(rows[0])
    writer.writerows(map(_spreadsheet_cell, row.values()) for row in rows)
    return output.getvalue()


def _spreadsheet_cell(value: Any) -> Any:
    if isinstance(value, list):
        return json.dumps(value)
    return escape_formula(printable(value)) if isinstance(value, str) else value


def as_json(comparison: Results) -> str:
    document = {
        "boostcore": __version__,
        "title": comparison.title,
        "task": comparison.task,
        "classes": None if comparison.classes is None else comparison.classes.tolist(),
        "split": comparison.split,
        "n_folds": comparison.n_folds,
        "n_tested": comparison.n_tested,
        "n_estimators": comparison.n_estimators,
        "params": {name: repr(value) for name, value in comparison.params.items()},
        "results": as_records(comparison),
        "settings": [_setting_as_json(part) for part in comparison.by_setting()],
    }
    return json.dumps(document, indent=1, allow_nan=False) + "\n"


def _setting_as_json(part: Results) -> dict[str, Any]:
    ranked = part.ranked()
    return part.settings[0]._asdict() | {
        "losses": [result.name for result in ranked],
        "p_values": {test: part.p_values(test).tolist() for test in part.tests},
        "curves": {
            result.name: {name: values.tolist() for name, values in result.curves._asdict().items()}
            for result in ranked
            if result.curves
        },
    }
