"""Finds losses through entry points. Listing imports none of them, and loading only the one asked for."""

import functools
import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from boostcore._base.checks import check_choice, check_integer, check_number, suggest
from boostcore._base.link import Link
from boostcore._base.signals import is_from_signal_handler
from boostcore.inputs import TASKS
from boostcore.plugin._loss import CONTRACT_VERSION, REQUIRED, Loss, parameter_defaults

GROUP = "boostcore.losses"
BUILT_IN = "boostcore"
_NOT_A_FIELD = "That is a class attribute, which needs a type annotation and @dataclass to be a parameter."


class PluginError(ValueError):
    """A loss could not be loaded, or broke the contract."""


@dataclass(frozen=True)
class Origin:
    """Where a loss comes from. `distribution` is None for an object that is not registered."""

    name: str
    distribution: str | None

    def __str__(self) -> str:
        return f"loss {self.name!r}" + (f" from {self.distribution!r}" if self.distribution else "")

    @contextmanager
    def blame(self, when: str) -> Iterator[None]:
        """Report any failure in the block as this loss's, unless a signal handler broke in."""
        try:
            yield
        except (MemoryError, PluginError):
            raise
        except (Exception, SystemExit) as error:
            if is_from_signal_handler(error):
                raise
            kind = "" if type(error) is ValueError else f"{type(error).__name__}: "
            raise PluginError(f"{self} failed {when}: {kind}{error}") from error


@functools.cache
def _entry_points() -> dict[Origin, Any]:
    from importlib.metadata import distributions

    path = [folder for folder in sys.path if isinstance(folder, str)]  # `import` ignores the rest
    found: dict[Origin, Any] = {}
    for distribution in distributions(path=path):
        try:
            # Other packages' files are not parsed, so that a fault in one cannot stop training.
            if GROUP in (distribution.read_text("entry_points.txt") or ""):
                name = _normalise(distribution.name)
                first = next(iter(distributions(name=name, path=path)), distribution)  # hides later versions
                found |= {Origin(entry.name, name): entry for entry in first.entry_points.select(group=GROUP)}
        except (TypeError, UnicodeError) as error:
            folder = distribution.locate_file("")
            warnings.warn(f"skipped a package in {folder} whose metadata is malformed: {error}", stacklevel=2)
    return found


def _normalise(distribution: str) -> str:
    """The name as package indexes spell it. On disk it has underscores, and its case varies by installer."""
    return re.sub(r"[-_.]+", "-", distribution).lower()


def registered_losses() -> dict[str, Origin]:
    """Every installed loss, under the name that selects it: "distribution:name" where names clash."""
    _entry_points.cache_clear()
    origins = list(_entry_points())
    names = [origin.name for origin in origins]
    return dict(
        sorted(
            (origin.name, origin)
            if origin.distribution == BUILT_IN or names.count(origin.name) == 1
            else (f"{origin.distribution}:{origin.name}", origin)
            for origin in origins
        )
    )


def available_losses() -> list[str]:
    """The names that `train` accepts as `loss`."""
    return list(registered_losses())


def find_origin(name: str) -> Origin:
    # A built-in keeps its name whatever is installed later, so the cached list will do for it.
    if (built_in := Origin(name, BUILT_IN)) in _entry_points():
        return built_in
    registered = registered_losses()
    distribution, _, short_name = name.rpartition(":")
    qualified = Origin(short_name, _normalise(distribution))
    claims = [origin for origin in registered.values() if origin.name == name or origin == qualified]
    if len(claims) > 1:
        choices = " or ".join(repr(f"{origin.distribution}:{origin.name}") for origin in claims)
        raise PluginError(f"more than one distribution claims the loss {name!r}; ask for {choices}")
    if not claims:
        raise ValueError(f"no loss is named {name!r}. {suggest(name, registered)}")
    return claims[0]


def load_loss(loss: Any) -> tuple[Loss | type[Loss], Origin]:
    """Import a loss that is given by name, and check its kind. A class is not yet called."""
    if isinstance(loss, str):
        origin = find_origin(loss)
        with origin.blame("to import"):
            loss = _entry_points()[origin].load()
        if not _is_loss(loss):
            raise PluginError(f"{origin} is {loss!r}, not a subclass of boostcore.plugin.Loss")
    elif _is_loss(loss):
        origin = _origin_of(class_of(loss))
    else:
        raise TypeError(f"loss must be a name or a boostcore.plugin.Loss, not {loss!r}")
    if loss.contract_version != CONTRACT_VERSION:
        raise PluginError(
            f"{origin} is written for contract version {loss.contract_version}, "
            f"but this boostcore has version {CONTRACT_VERSION}"
        )
    return loss, origin


def resolve_loss(loss: Any, params: Mapping[str, Any] | None = None) -> tuple[Loss, Origin]:
    """Turn a name, a Loss subclass or a Loss into a Loss with `params` set."""
    loss, origin = load_loss(loss)
    with origin.blame("to start"):
        loss = _with_params(loss, dict(params or {}))
        _check_traits(loss)
    return loss, origin


def get_loss(name: str, **params: Any) -> Loss:
    """The registered loss of that name, with its parameters set."""
    return resolve_loss(name, params)[0]


def class_of(loss: Loss | type[Loss]) -> type[Loss]:
    return loss if isinstance(loss, type) else type(loss)


def _is_loss(candidate: Any) -> bool:
    return isinstance(candidate, Loss) or (isinstance(candidate, type) and issubclass(candidate, Loss))


def _check_traits(loss: Loss) -> None:
    check_choice("tuning", loss.tuning, ("quick", "off"))
    check_choice("task", loss.task, TASKS)
    check_choice("depends_on", loss.depends_on, ("row", "group", "all"))
    if loss.calibrates_by is not None:
        check_choice("calibrates_by", loss.calibrates_by, ("scale", "shift", "total"))
    if loss.n_targets is not None:
        check_integer("n_targets", loss.n_targets, 1)
    check_choice("init", loss.init, ("prior", "zero"))
    check_number("learning_rate", loss.learning_rate)
    check_number("l2_regularization", loss.l2_regularization, allow_zero=True)
    check_integer("max_leaf_nodes", loss.max_leaf_nodes, 2)
    check_integer("min_samples_leaf", loss.min_samples_leaf, 1)
    if loss.max_step is not None:
        check_number("max_step", loss.max_step)
    if loss.link is None or isinstance(loss.link, (str, Link)):
        raise ValueError("link must be a method, link(self, n_outputs), that returns a Link")


def _origin_of(loss_type: type) -> Origin:
    # By identity, since an entry point may name a package that only re-exports the class. Built-ins go first.
    for origin, entry in sorted(_entry_points().items(), key=lambda item: item[0].distribution != BUILT_IN):
        if getattr(sys.modules.get(entry.module), entry.attr or "", None) is loss_type:
            return origin
    return Origin(loss_type.__name__, None)


def _with_params(loss: Loss | type[Loss], params: dict[str, Any]) -> Loss:
    loss_type = class_of(loss)
    known = parameter_defaults(loss_type)
    for name in params:
        if name not in known:
            hint = _NOT_A_FIELD if hasattr(loss_type, str(name)) else suggest(str(name), known)
            raise ValueError(f"it has no parameter {name!r}. {hint}")
    if not isinstance(loss, type):
        return loss_type(**loss.get_params() | params) if params else loss
    if missing := [name for name, default in known.items() if default is REQUIRED and name not in params]:
        raise ValueError(f"it needs a value for {', '.join(map(repr, missing))} in loss_params")
    return loss(**params)
