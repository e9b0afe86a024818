"""`boostcore losses`."""

import argparse
import textwrap

from boostcore.plugin._registry import Origin, PluginError, registered_losses, resolve_loss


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
        loss, _ = resolve_loss(name)
        with origin.blame("to list its parameters"):
            parameters = " ".join(f"{key}={value}" for key, value in loss.get_params().items())
    except PluginError as error:
        return [*lines, f"BROKEN: {error}"]
    summary = (type(loss).__doc__ or "").strip().partition("\n")[0]
    # A dataclass without a docstring is given its signature as one.
    if summary and not summary.startswith(f"{type(loss).__name__}("):
        lines.append(summary)
    task = "regression" if loss.is_regression else "classification"
    return [*lines, f"For {task}. Parameters: {parameters or 'none'}"]
