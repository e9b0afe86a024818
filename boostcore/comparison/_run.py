"""`compare`: from the user's arguments to one fit for each split, setting and candidate."""

import dataclasses
import secrets
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from boostcore._base.parameters import DEFAULT_ROUNDS, Parameters
from boostcore._training.data import EvalSet
from boostcore.comparison._candidates import (
    BASELINE,
    Candidate,
    Setting,
    choose_candidates,
    make_grid,
    needs_own_measure,
    suits,
)
from boostcore.comparison._criterion import choose_criterion
from boostcore.comparison._evaluation import Evaluation, Judging, evaluate
from boostcore.comparison._measures import BY_LOSS
from boostcore.comparison._output import Comparison
from boostcore.comparison._pooling import mark_coinciding, pool
from boostcore.comparison._splits import DEFAULT_TEST_FRACTION, Splits
from boostcore.comparison._tables import printable
from boostcore.datasets import load_letter
from boostcore.plugin._registry import resolve_loss

_LETTER_TRAINING_ROWS = 15_000
_NOT_SHOWN = ("n_estimators", "n_jobs", "verbose", "eval_metric")


def compare(
    X: Any = None,
    y: Any = None,
    losses: Any = None,
    *,
    task: str | None = None,
    test_set: Any = None,
    test_fraction: float | None = None,
    folds: int | None = None,
    sample_weight: Any = None,
    offset: Any = None,
    groups: Any = None,
    max_leaf_nodes: Any = None,
    learning_rate: Any = None,
    peers: Any = False,
    curves: bool = False,
    title: str | None = None,
    **keywords: Any,
) -> Comparison:
    """Train every loss that fits the target on the same rows, and test whether their results differ.

    X, y: As for `train`. With neither, the Letter data.
    losses: Names or loss objects, or a dict of them by the names to show. By default all that are
        installed, take these targets and predict them. If a named loss predicts something else, such as a
        ranking, the first such loss measures them all.
    task: "classification", "regression" or "multi-label". By default it follows from `losses`, or from y.
    test_set, test_fraction, folds: At most one of a set as `train`'s eval_set takes it, the share of the rows
        to hold out (0.25), and a number of folds.
    sample_weight: A weight for each row, in training and in the measures.
    offset, groups: As for `train`. A group is tested whole, and the P-values count it once.
    max_leaf_nodes: By default 20 for every loss, or tuned. A list makes a grid.
    learning_rate: By default each loss's own, or tuned. A list makes a grid.
    peers: True adds LightGBM, XGBoost, CatBoost and scikit-learn where installed; a list of names adds those.
    curves: Whether to record error and loss by round, and margins, for the plots and the HTML report.
    title: What the output calls the data.
    keywords: `train`'s other parameters. Each of `loss_params` goes to the losses that take it.
        The first `eval_metric` ranks the results, which otherwise go by error rate or RMSE.
        `tuning` is "off" by default, with 100 rounds. With "quick", each loss tunes the settings that are not
        given on each split's training rows, and the peers keep their libraries' defaults. So it is with
        "thorough". `time_limit` bounds each fit of a loss, and not those of the peers.

    Fits run one after another, or on the workers of an enclosing `joblib.parallel_config`.
    """
    parameters = _check_parameters(keywords)
    grid = make_grid(max_leaf_nodes, learning_rate, parameters.is_tuned())
    n_ways = sum(way is not None for way in (test_set, test_fraction, folds))
    if n_ways > 1:
        raise ValueError("give only one of a test set, a test fraction and folds")
    if X is None and y is None:
        (X, y), title = load_letter(), title or "Letter"
        if not n_ways and all(extra is None for extra in (sample_weight, offset, groups)):
            cut = _LETTER_TRAINING_ROWS
            X, y, test_set = X[:cut], y[:cut], (X[cut:], y[cut:])
    candidates, task = choose_candidates(y, losses, task, parameters.loss_params or {}, peers)
    splits = Splits(EvalSet(X, y, sample_weight, offset, groups), parameters, task)
    used = splits.rows.select(splits.rows.is_weighed)
    if losses is None:
        candidates = [candidate for candidate in candidates if suits(candidate, splits.target, used)]
    yardstick = next((c for c in candidates if needs_own_measure(c, splits.target)), None)
    kind, target, why_untested = task, splits.target, None
    if yardstick:
        loss = resolve_loss(yardstick.loss, yardstick.loss_params)[0]
        kind, target = BY_LOSS, dataclasses.replace(target, n_outputs=loss.count_outputs(target.width))
        if loss.depends_on == "all" and not parameters.eval_metric:
            why_untested = f"under {yardstick.name} all rows depend on each other"
    criterion = choose_criterion(parameters.eval_metric, kind, target, used)
    if test_set is not None:
        splits.use_test_set(test_set)
    elif folds is not None:
        splits.fold(folds)
    else:
        splits.hold_out(DEFAULT_TEST_FRACTION if test_fraction is None else test_fraction)
    cells = [(grid[0], BASELINE), *((setting, candidate) for setting in grid for candidate in candidates)]
    fits = _run_fits(cells, splits, parameters, Judging(yardstick, criterion, bool(curves)))
    names = [candidate.name for _ in range(len(splits)) for _, candidate in cells]
    evaluations = list(_show_progress(fits, names, parameters.verbose))
    baseline, *results = (
        pool(candidate, setting, evaluations[index :: len(cells)], splits, kind, criterion)
        for index, (setting, candidate) in enumerate(cells)
    )
    if any(result.terms is not None and np.isnan(result.terms).any() for result in (baseline, *results)):
        why_untested = f"the {criterion.label} hangs on too few of the test rows, such as a class's only one"
    by_setting = ([result for result in results if result.setting == setting] for setting in grid)
    return Comparison(
        [result for part in by_setting for result in mark_coinciding(part, candidates)],
        baseline,
        criterion,
        title=title,
        target=splits.target,
        yardstick=yardstick.name if yardstick else None,
        why_untested=why_untested,
        split=splits.description,
        n_folds=len(splits),
        n_tested=splits.n_tested,
        test_weights=splits.test_weights,
        test_groups=splits.test_groups,
        n_estimators=parameters.n_estimators,
        is_tuned=parameters.is_tuned(),
        params={name: getattr(parameters, name) for name in keywords if name not in _NOT_SHOWN},
    )


def _check_parameters(keywords: dict[str, Any]) -> Parameters:
    for wrong, right in (("loss", "losses"), ("eval_set", "test_set")):
        if wrong in keywords:
            raise TypeError(f"compare takes {right}, not {wrong}")
    parameters = Parameters.from_keywords(keywords)
    if not parameters.is_tuned("off"):
        n_rounds = parameters.n_estimators or DEFAULT_ROUNDS
        parameters = dataclasses.replace(parameters, tuning="off", n_estimators=n_rounds)
    if parameters.random_state is None:  # drawn once, so that all candidates share it
        return dataclasses.replace(parameters, random_state=secrets.randbits(32))
    return parameters


def _run_fits(
    cells: list[tuple[Setting, Candidate]], splits: Splits, parameters: Parameters, judging: Judging
) -> Iterator[Evaluation | str]:
    """Split by split, so that only those in use are held in memory."""
    import joblib

    # Workers already fill the processors, which on a cluster cannot be counted from here.
    n_threads = parameters.n_jobs or (1 if joblib.effective_n_jobs(None) > 1 else None)
    shared = dataclasses.replace(parameters, n_jobs=n_threads, verbose=False)
    backend, _ = joblib.parallel.get_active_backend()
    return_as = "generator" if backend.supports_return_generator else "list"  # multiprocessing does not
    yield from joblib.Parallel(return_as=return_as, batch_size=1)(
        joblib.delayed(evaluate)(candidate, split, dataclasses.replace(shared, **setting._asdict()), judging)
        for split in splits
        for setting, candidate in cells
    )


def _show_progress(fits: Iterable[Any], names: list[str], verbose: bool | None) -> Iterator[Any]:
    if not (verbose or (verbose is None and (sys.stderr.isatty() or "ipykernel" in sys.modules))):
        yield from fits
        return
    from tqdm.auto import tqdm

    awaited = map(printable, [*names, ""])
    with tqdm(total=len(names), unit="fit", desc="Comparing", postfix=next(awaited), leave=False) as bar:
        for fit in fits:
            bar.update()
            bar.set_postfix_str(next(awaited))
            yield fit
