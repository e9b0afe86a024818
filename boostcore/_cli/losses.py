"""`boostcore losses`."""

import argparse
import textwrap

from boostcore.plugin._definition import check_definition
from boostcore.plugin._loss import REQUIRED, parameter_defaults
from boostcore.plugin._registry import (
    Origin,
    PluginError,
    class_of,
    load_loss,
    registered_losses,
    resolve_loss,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Choose one with --loss NAME, and set its parameters with --loss-params KEY=VALUE."


def run(args: argparse.Namespace) -> int:
    losses = registered_losses()
    width = max(map(len, losses), default=0) + 2
    for name, origin in losses.items():
        print(f"{name:<{width}}from {origin.distribution}")
        print(textwrap.indent("\n".join(_describe(name, origin)), "    "))
    return 0


def _describe(name: str, origin: Origin) -> list[str]:
    lines = []
    if name != origin.name:
        lines.append(f"SHADOWED: another distribution also claims {origin.name!r}, so use the name above.")
    try:
        loss, _ = load_loss(name)
        loss_type = class_of(loss)
        with origin.blame("to list its parameters"):
            check_definition(loss_type)
            values = parameter_defaults(loss_type)
            if loss is not loss_type or all(value is not REQUIRED for value in values.values()):
                loss, _ = resolve_loss(name)
                values = loss.get_params()
            parameters = " ".join(
                f"{key}={'(required)' if value is REQUIRED else value}" for key, value in values.items()
            )
    except PluginError as error:
        return [*lines, f"BROKEN: {error}"]
    summary = (loss_type.__doc__ or "").strip().partition("\n")[0]
    # A dataclass without a docstring is given its signature as one.
    if summary and not summary.startswith(f"{loss_type.__name__}("):
        lines.append(summary)
    return [*lines, f"For {loss.task}. Parameters: {parameters or 'none'}"]
