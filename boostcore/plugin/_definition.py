"""Find what a loss's class defines in vain: members that training would never use."""

import dataclasses
import difflib
import inspect
import warnings
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any

from boostcore.plugin._loss import Loss


def check_definition(loss_type: type[Loss]) -> None:
    """For training only: a saved model must go on predicting with the plugin that made it."""
    _check_spelling(loss_type)
    _check_fields(loss_type)
    owner = _owner(loss_type, "l2_with_categories")
    if owner and "l2_regularization" not in vars(owner):
        warnings.warn(
            f"{owner.__name__} sets l2_with_categories, which is no longer read. Rename it to "
            "l2_regularization, which is the loss's default whatever the columns are",
            FutureWarning,
            stacklevel=2,
        )


def _owner(loss_type: type, name: str) -> type | None:
    return next((base for base in loss_type.__mro__ if name in vars(base)), None)


def _check_spelling(loss_type: type[Loss]) -> None:
    """A member that nothing refers to, named almost like an inherited one, was meant to override it."""
    bases = [base for base in loss_type.__mro__ if base not in Loss.__mro__]
    members = [(name, member) for base in bases for name, member in vars(base).items()]
    known = set(dir(Loss))
    known |= {used for name, member in members for used in _names_used(member, set()) if used != name}
    for base in bases:
        for name in sorted(name for name in vars(base).keys() - known if not name.startswith("_")):
            others = [other for other in dir(loss_type) if _may_be_misspelt(other, name)]
            inherited = [other for other in others if other not in vars(base) and other in known]
            for meant in difflib.get_close_matches(name.lower(), inherited, n=1, cutoff=0.8):
                raise ValueError(
                    f"{base.__name__} defines {name!r}, which nothing uses. Did you mean {meant!r}? "
                    "If not, start the name with an underscore"
                )


def _may_be_misspelt(meant: str, name: str) -> bool:
    """Not set_params for get_params, l1_regularization for l2_, or learning_rate_decay for learning_rate."""
    if name == meant or name[0].lower() != meant[0] or name.count("_") > meant.count("_"):
        return False
    return all(digit in meant for digit in filter(str.isdigit, name))


def _names_used(member: Any, seen: set[FunctionType]) -> Iterator[str]:
    """The names and strings in a method's code, in what it wraps, and in the helpers that it calls."""
    for wrapper in ("fget", "func", "__wrapped__"):
        member = getattr(member, wrapper, member)
    if isinstance(member, CodeType):
        yield from member.co_names
        for constant in member.co_consts:
            yield from [constant] if isinstance(constant, str) else _names_used(constant, seen)
    elif isinstance(member, FunctionType) and member not in seen:
        seen.add(member)
        yield from (names := list(_names_used(member.__code__, seen)))
        reached = [member.__globals__.get(name) for name in names]
        reached = [f for f in reached if isinstance(f, FunctionType) and f.__module__ == member.__module__]
        for cell in member.__closure__ or ():
            with suppress(ValueError):  # the variable has no value yet
                reached.append(cell.cell_contents)
        for function in reached:
            if isinstance(function, FunctionType):
                yield from _names_used(function, seen)


def _check_fields(loss_type: type[Loss]) -> None:
    """A dataclass's constructor knows only the defaults and the hook that it was generated with."""
    maker = _owner(loss_type, "__init__")
    if maker is None or "__dataclass_fields__" not in vars(maker):
        return
    if hasattr(loss_type, "__post_init__") and not hasattr(maker, "__post_init__"):
        raise ValueError(f"__post_init__ is never called: put @dataclass on {loss_type.__name__}")
    for field in dataclasses.fields(maker):
        owner = _owner(loss_type, field.name)
        if owner is None or owner.__module__ == Loss.__module__ or field.default is dataclasses.MISSING:
            continue
        value = vars(owner)[field.name]
        is_declared = field.name in inspect.get_annotations(owner) and "__dataclass_fields__" in vars(owner)
        if not is_declared and repr(value) != repr(field.default):
            raise ValueError(
                f"{owner.__name__} sets {field.name} = {value!r}, but the constructor's default "
                f"{field.default!r} hides it. Give it a type annotation, and put @dataclass on the class"
            )
