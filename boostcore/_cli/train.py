"""`boostcore train`."""

import argparse
import math
import sys
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from boostcore._cli import data, options
from boostcore._modelfile.tuning import Tuning
from boostcore._train import train
from boostcore._training.data import describe_set, name_eval_sets
from boostcore.inputs import CLASSIFICATION
from boostcore.model import Model
from boostcore.plugin._registry import resolve_loss
from boostcore.storage import load

_MEMBER = "weight {weight:.0%}, {loss} on {features} with {max_leaf_nodes} leaves, {metric} {value:.6g}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE --target COLUMN --output MODEL [options]"
    parser.add_argument("file", metavar="FILE", type=Path, help="A CSV, TSV, Parquet or LIBSVM file.")
    data.add_column_options(parser)
    parser.add_argument("--output", metavar="MODEL", type=Path, required=True, help="The file to write.")
    measured = "Rows like FILE's, to measure each round. Early stopping follows the first."
    options.add_option(
        parser, "eval_file", metavar="FILE", type=Path, action="append", default=[], help=measured
    )
    options.add_option(parser, "init_model", metavar="MODEL", type=Path, help="A model to add rounds to.")
    options.add_training_options(parser)
    options.add_file_options(parser)


def run(args: argparse.Namespace) -> int:
    keywords = options.training_keywords(args)
    data.check_outputs({"output": args.output}, [args.file, *args.eval_file])
    init_model = load(args.init_model) if args.init_model else None
    as_numbers = init_model is None and _takes_numbers(keywords)
    rows, eval_sets, notation = data.read(args, args.eval_file, as_numbers, init_model)
    eval_set = name_eval_sets(eval_sets) if eval_sets else None
    keywords = options.match_names(keywords, rows)
    try:
        model = train(**rows, **keywords, eval_set=eval_set, init_model=init_model)
    except KeyboardInterrupt as interrupt:
        finished = getattr(interrupt, "model", None)
        if finished and finished.n_rounds != (init_model.n_rounds if init_model else 0):
            _save_beside(replace(finished, notation=notation), args.output)
        raise
    except ValueError as error:
        files = dict(zip(map(describe_set, eval_set or ()), args.eval_file, strict=True))
        raise ValueError(data.in_file_terms(str(error), args.file, files)) from error
    replace(model, notation=notation).save(args.output)
    tuning = None if init_model else model.tuning  # a continued model keeps the record of an earlier run
    print(_summary(model, tuning, len(rows["y"]), list(eval_set or ["eval"]), args.output))
    return 0


def _takes_numbers(keywords: dict[str, Any]) -> bool:
    loss = keywords.get("loss")
    return loss is not None and resolve_loss(loss, keywords.get("loss_params"))[0].task != CLASSIFICATION


def _save_beside(model: Model, output: Path) -> None:
    """An unfinished model takes a new name, so it replaces nothing and is not taken for the finished one."""
    names = (Path(f"{output}.interrupted{number if number > 1 else ''}") for number in count(1))
    path = next(name for name in names if not name.exists())
    model.save(path)
    hint = "" if model.schema.derived else " --init-model continues from them."
    print(f"\nSaved the {model.n_rounds} finished rounds to {path}.{hint}", file=sys.stderr)


def _describe_tuning(tuning: Tuning, loss: str) -> dict[str, str]:
    if not tuning.trials:
        return {"tuning": "too few rows to hold any out, so a fixed setting was used"}
    found = f"best of {len(tuning.trials)}, with {tuning.metric} {tuning.trials[0]['value']:.6g}"
    options = (
        f"--{name.replace('_', '-')} {value}" for name, value in ({"loss": loss} | tuning.chosen).items()
    )
    lines = {"tuning": f"{found} on {tuning.n_held_out:,} held-out rows", "chosen": " ".join(options)}
    if tuning.members:
        lines = {"tuning": f"an average, weighed on {tuning.n_held_out:,} held-out rows"}
        for number, member in enumerate(tuning.members, 1):
            lines[f"member {number}"] = _MEMBER.format(**member, metric=tuning.metric)
    if tuning.shift:
        lines["calibrated"] = "scores plus " + ", ".join(f"{shift:.3g}" for shift in tuning.shift)
    return lines | ({"calibrated": f"scores times {tuning.scale:.3g}"} if tuning.scale != 1 else {})


def _summary(model: Model, tuning: Tuning | None, n_rows: int, set_names: list[str], output: Path) -> str:
    kinds = [column.kind for column in model.schema.columns.non_numbers.values()]
    features = f"{model.n_features_in_:,} features ({kinds.count('category'):,} categorical)"
    features += f" and {len(model.schema.derived):,} derived" if model.schema.derived else ""
    lines = {
        "data": f"{n_rows:,} rows, {features}, {model.target}",
        "model": f"{model.origin.name}, {model.n_rounds:,} rounds, {model.n_trees:,} trees",
        "stopped": model.stop_reason,
    }
    lines |= _describe_tuning(tuning, model.origin.name) if tuning else {}
    measures = ["loss", "error", *model.params.get("eval_metric", ())]
    for name in ["train_loss", *(f"{set_name}_{measure}" for set_name in set_names for measure in measures)]:
        # A run that continues without an eval file has NaN for its own rounds.
        if len(model.history.get(name, ())) and not math.isnan(model.history[name][-1]):
            lines[name.replace("_", " ")] = f"{model.history[name][-1]:.6g}"
    width = max(10, *map(len, lines)) + 2
    return "\n".join(f"{name:<{width}}{text}" for name, text in (lines | {"saved": output}).items())
