"""A comparison as rows: for the terminal, CSV and JSON."""

import csv
import io
import json
import math
import textwrap
from typing import Any

from boostcore._base.spreadsheet import escape_formula
from boostcore._version import __version__
from boostcore.comparison._criterion import MEASURE_NAMES, Criterion
from boostcore.comparison._measures import FIELDS
from boostcore.comparison._result import Result, Results
from boostcore.comparison._verdict import SIGNIFICANT, verdict

_CLASSES_IN_TEXT, _WIDEST_COLUMN = 5, 11
_COSTS = ("train_seconds", "predict_seconds", "n_rounds", "n_trees")


def format_p(p: float) -> str:
    if p >= 0.001:
        return f"{p:.3f}" if p < 0.1 else f"{p:.2f}"
    return f"{p:.0e}".replace("e-0", "e-") if p >= 1e-99 else "<1e-99"


# The columns that people see, with their headings and formats.
_P_VALUES = {"p_paired": ("P paired", format_p), "p_binomial": ("P binom.", format_p)}
_SHOWN: dict[str, tuple[str, Any]] = {
    "errors": ("errors", "{:,}".format),
    **{column: (name, Criterion(column, name).format) for column, name in MEASURE_NAMES.items()},
    "train_seconds": ("train s", "{:.2f}".format),
    "predict_seconds": ("predict s", "{:.3f}".format),
    "n_trees": ("trees", "{:,}".format),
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
    return [_record(part, result, ranked) for result in ranked + [r for r in part if r.failure is not None]]


def _record(part: Results, result: Result, ranked: list[Result]) -> dict[str, Any]:
    row: dict[str, Any] = {"loss": result.name, "max_leaf_nodes": result.max_leaf_nodes}
    measures = [name for name in FIELDS[part.kind] if name != "auc"]  # later columns keep their places
    row |= {name: getattr(result, name) for name in ("learning_rate", *measures, *_COSTS)}
    is_tested = ranked and not result.failure and result is not ranked[0]
    row |= {f"p_{t}": part.p_value(result, ranked[0], t) if is_tested else None for t in part.tests}
    if part.is_tuned:  # the leaves and the rate no longer tell which cell of a grid the row is in
        row |= {"setting": str(result.setting), "fold_settings": result.fold_settings}
    row |= {"note": result.note, "failure": result.failure}
    row |= {"same_as": result.same_as} | ({"auc": result.auc} if "auc" in FIELDS[part.kind] else {})
    row[part.criterion.column] = None if result.failure else result.score
    can_test = part.tests and not (result.failure or part.baseline.failure)
    row["p_baseline"] = part.p_value(part.baseline, result) if can_test else None
    return row


def with_baseline(part: Results) -> list[Result]:
    """The distinct results that did not fail, with the baseline at its rank."""
    baseline = [] if part.baseline.failure else [part.baseline]
    return sorted(baseline + part.distinct().ranked(), key=part.cost)


def cells(part: Results) -> tuple[list[str], list[list[str]]]:
    """One setting's headings and formatted rows, starting with the measure that ranks them."""
    criterion, ranked = part.criterion, part.distinct().ranked()
    leading = {criterion.column: (printable(criterion.label), criterion.format)}
    shown: dict[str, tuple[str, Any]] = leading | _P_VALUES | _SHOWN | leading
    body = []
    for result in with_baseline(part) + [result for result in part if result.failure]:
        row = _record(part, result, ranked) | dict.fromkeys(_COSTS if result is part.baseline else ())
        shown = {name: shown[name] for name in shown if name in row}
        values = ["" if row[name] is None else write(row[name]) for name, (_, write) in shown.items()]
        names = [result.name, *(other.name for other in part if other.same_as == result.name)]
        body.append(
            ["\n= ".join(map(printable, names)), "failed" if result.failure else values[0], *values[1:]]
        )
    return ["loss", *(heading for heading, _ in shown.values())], body


def recall_cells(part: Results, most: int) -> tuple[str, list[str], list[list[str]]]:
    """A title, headings and rows for the recall of the rarest classes or labels that were tested."""
    results, target = with_baseline(part), part.target
    if not results or (shares := results[0].class_shares) is None:
        return "", [], []
    names = (target.names or range(target.width)) if part.classes is None else part.classes.tolist()
    tested = [k for k in shares.argsort(kind="stable") if shares[k]]
    title = f"Recall by {'label' if part.classes is None else 'class'}"
    title += f", for the rarest {most} of {len(tested):,}" if len(tested) > most else ""
    rows = [("(share of rows)", shares), *((r.name, r.recall) for r in results if r.recall is not None)]
    body = [[printable(name), *(f"{values[k]:.1%}" for k in tested[:most])] for name, values in rows]
    return title, ["loss", *(printable(names[k]) for k in tested[:most])], body if tested else []


def setting_cells(part: Results) -> tuple[list[str], list[list[str]]]:
    """Headings and rows for the settings that the models had. There are no rows unless they were tuned."""
    results = part.distinct().ranked() if part.is_tuned else []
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
        for result in part.distinct().ranked():
            names_by_rate.setdefault(result.learning_rate, []).append(result.name)
        rates = sorted(names_by_rate.items(), key=lambda item: len(item[1]))
        listed = [f"{rate:g} for {', '.join(names)}" for rate, names in rates[:-1]]
        listed += [f"{rate:g} for {'the rest' if listed else 'all'}" for rate, _ in rates[-1:]]
        lines += [f"Rate {'; '.join(listed)}."] if listed else []
    lines += [f"{result.name} {result.note}." for result in part.distinct() if result.note]
    everyone = (*part, part.baseline)
    for failure in dict.fromkeys(result.failure for result in everyone if result.failure):
        lines.append(f"{', '.join(r.name for r in everyone if r.failure == failure)} failed: {failure}")
    return [printable(line) for line in lines]


def legend(comparison: Results) -> str:
    criterion, unit = comparison.criterion, "row" if comparison.test_groups is None else "group"
    test = f"a jackknife over blocks of {unit}s" if criterion.metric else f"a t-test, {unit} by {unit}"
    if "binomial" in comparison.tests and comparison.test_weights is None:
        test = "the exact McNemar test"
    beside = "with no offset" if comparison.yardstick is None else "beside the offset"
    has_folds = comparison.n_folds > 1
    sentences = [
        f"The baseline predicts the same for every row{f', {beside}' * comparison.target.has_offset}.",
        "Losses joined by = gave the same results." * any(bool(result.same_as) for result in comparison),
        f"P compares each model's {criterion.label} with the best one's, one-sided: below {SIGNIFICANT}, "
        f"chance is unlikely to explain the gap. The paired test is {test}."
        if comparison.tests
        else f"There are no P-values, because {comparison.why_untested}.",
        "Times and trees are means over the folds." * has_folds,
        "A range of settings spans the folds." * (has_folds and comparison.is_tuned),
    ]
    return printable(" ".join(filter(None, sentences)))


def as_text(comparison: Results, width: int = 80) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text  # which, unlike a string, is never read as markup

    output = io.StringIO()
    console = Console(file=output, width=width, color_system=None, force_jupyter=False)
    title = f"{printable(comparison.title)}: " if comparison.title else ""
    console.print(Text(f"{printable(verdict(comparison))}\n\n{title}{summary(comparison)}"))
    rule = box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)

    def tabulate(headings: list[str], rows: list[list[str]]) -> Table:
        table = Table(box=rule, show_edge=False, padding=0 if width < 96 else (0, 0, 0, 1), pad_edge=False)
        table.add_column(headings[0], overflow="fold")
        for heading in headings[1:]:
            lines = [line for word in heading.split() for line in textwrap.wrap(word, _WIDEST_COLUMN)]
            table.add_column(Text("\n".join(lines)), justify="right", no_wrap=True)
        for row in rows:
            table.add_row(*map(Text, row))
        return table

    for part in comparison.by_setting():
        found = f". {printable(verdict(part))}" if len(comparison.settings) > 1 else ""
        console.print(Text(f"\n{part.settings[0]}{found}"), tabulate(*cells(part)), sep="\n")
        for note in notes(part):
            console.print(Text(note))
        title, headings, rows = recall_cells(part, _CLASSES_IN_TEXT)
        if rows:
            console.print(Text(f"\n{title}"), tabulate(headings, rows), sep="\n")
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
    writer.writerow(map(_spreadsheet_cell, rows[0]))
    writer.writerows(map(_spreadsheet_cell, row.values()) for row in rows)
    return output.getvalue()


def _spreadsheet_cell(value: Any) -> Any:
    if isinstance(value, list):
        return json.dumps(value)
    return escape_formula(printable(value)) if isinstance(value, str) else value


def as_json(comparison: Results) -> str:
    measures = (*FIELDS[comparison.kind], comparison.criterion.column, "failure")
    baseline = _record(comparison, comparison.baseline, [])
    document = {
        "boostcore": __version__,
        "title": comparison.title,
        "verdict": verdict(comparison),
        "ranked_by": comparison.criterion.column,
        "higher_is_better": comparison.criterion.higher_is_better,
        "task": comparison.task,
        "classes": None if comparison.classes is None else comparison.classes.tolist(),
        "split": comparison.split,
        "n_folds": comparison.n_folds,
        "n_tested": comparison.n_tested,
        "n_estimators": comparison.n_estimators,
        "params": {name: repr(value) for name, value in comparison.params.items()},
        "results": as_records(comparison),
        "baseline": {name: baseline[name] for name in measures},
        "settings": [_setting_as_json(part) for part in comparison.by_setting()],
    }
    return json.dumps(document, indent=1, allow_nan=False) + "\n"


def _setting_as_json(part: Results) -> dict[str, Any]:
    ranked = part.ranked()
    return part.settings[0]._asdict() | {
        "losses": [result.name for result in ranked],
        "verdict": verdict(part),
        "recall": {
            result.name: [None if math.isnan(value) else value for value in result.recall.tolist()]
            for result in ranked
            if result.recall is not None
        },
        "p_values": {test: part.p_values(test).tolist() for test in part.tests},
        "curves": {
            result.name: {name: values.tolist() for name, values in result.curves._asdict().items()}
            for result in ranked
            if result.curves
        },
    }
