"""The results as Markdown."""

from collections.abc import Collection, Iterator
from statistics import geometric_mean

from benchmarks.command import print_table
from benchmarks.tables.libraries import LIBRARIES
from benchmarks.tables.protocol import HELD_BACK, LARGE_SETS, TASKS
from benchmarks.tables.results import Result, Results

BASELINE = "catboost"
# Each field of a result, with its title and its format.
MEASURES = {
    "loss": ("Loss", "#.4g"),
    "error_rate": ("Error rate", ".2%"),
    "cpu_seconds": ("CPU time", ".3f"),
}


def print_report(results: Results) -> None:
    real = {key: result for key, result in results.items() if result.table not in LARGE_SETS}
    tables = sorted({result.table for result in real.values()})
    has_baseline = BASELINE in _libraries(real)
    if real:
        print("### Each table\n\nLoss is the log loss or, for regression, the RMSE. CPU time is in seconds.")
        _print_measure(real, tables, "loss", has_baseline)
        _print_measure(real, tables, "cpu_seconds", has_baseline)
        _print_measure(real, tables, "error_rate", relative=False)
    if has_baseline and len(_libraries(real)) > 1:
        _print_means("All tables", real, tables)
        held_back = [table for table in tables if table in HELD_BACK]
        if held_back:
            _print_means("Tables held back while the tuning rules were made", real, held_back)
            _print_means("The other tables", real, [table for table in tables if table not in held_back])
    large = [
        results[name, library] for name in LARGE_SETS for library in LIBRARIES if (name, library) in results
    ]
    if large:
        print("### Large sets")
        rows = ([r.table, LIBRARIES[r.library], *(_figure(r, field) for field in MEASURES)] for r in large)
        print_table(["Set", "Library", "Log loss", "Error rate", "CPU seconds"], rows)


def _print_measure(results: Results, tables: list[str], field: str, relative: bool) -> None:
    libraries = _libraries(results)
    tasks = {result.table: result.task for result in results.values() if getattr(result, field) is not None}

    def cell(table: str, library: str) -> str:
        if relative and library != BASELINE:
            ratios = _ratios(results, [table], library, field)
            return f"{ratios[table]:.3f}" if ratios else ""
        return _figure(results[table, library], field) if (table, library) in results else ""

    if tasks:
        print(
            f"\n#### {MEASURES[field][0]}"
            + (": CatBoost's, and the others' divided by it" if relative else "")
        )
        rows = ([t, tasks[t], *(cell(t, library) for library in libraries)] for t in tables if t in tasks)
        print_table(["Table", "Task", *map(LIBRARIES.get, libraries)], rows)


def _print_means(title: str, results: Results, tables: list[str]) -> None:
    if not tables:
        return
    libraries = [library for library in _libraries(results) if library != BASELINE]
    columns = [dict(_means(results, tables, library)) for library in libraries]
    rows = ([label, *(column[label] for column in columns)] for label in columns[0])
    print(f"### {title}\n\nGeometric means of each table's figure divided by CatBoost's.")
    print_table(["Measure", *map(LIBRARIES.get, libraries)], (row for row in rows if any(row[1:])))


def _means(results: Results, tables: list[str], library: str) -> Iterator[tuple[str, str]]:
    for field, (title, _) in MEASURES.items():
        ratios = _ratios(results, tables, library, field)
        for task in TASKS:
            of_task = [ratio for table, ratio in ratios.items() if results[table, library].task == task]
            yield f"{title}, {task}", _mean(of_task)
        yield f"{title}, all", _mean(ratios.values())
        worst = max(ratios, key=ratios.__getitem__, default=None)
        yield f"{title}, worst table", f"{ratios[worst]:.3f} ({worst})" if worst else ""
    yield "Tables", str(len(_ratios(results, tables, library, "loss")))


def _ratios(results: Results, tables: list[str], library: str, field: str) -> dict[str, float]:
    """For the tables where both figures are above zero, as a geometric mean needs."""
    ratios = {}
    for table in tables:
        own, baseline = (getattr(results.get((table, name)), field, None) for name in (library, BASELINE))
        if own and baseline:
            ratios[table] = own / baseline
    return ratios


def _mean(ratios: Collection[float]) -> str:
    return f"{geometric_mean(ratios):.3f}" if ratios else ""


def _figure(result: Result, field: str) -> str:
    return format(getattr(result, field), MEASURES[field][1])


def _libraries(results: Results) -> list[str]:
    present = {result.library for result in results.values()}
    return [library for library in LIBRARIES if library in present]
