"""Find what a loss's class defines in vain: members that training would never use."""

import dataclasses
import difflib
import inspect
import warnings
from collections.abc import Iterator
from types import CodeType
from typing import Any

from boostcore.plugin._loss import Loss, RegressionLoss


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
    known |= {used for name, member in members for used in _names_used(member) if used != name}
    for base in bases:
        for name in sorted(name for name in vars(base).keys() - known if not name.startswith("_")):
            # The first letters must agree, or set_params would be taken for get_params.
            others = [other for other in dir(loss_type) if other[0] == name[0].lower() and other != name]
            inherited = [other for other in others if other not in vars(base) and other in known]
            for meant in difflib.get_close_matches(name.lower(), inherited, n=1, cutoff=0.8):
                raise ValueError(
                    f"{base.__name__} defines {name!r}, which nothing uses. Did you mean {meant!r}? "
                    "If not, start the name with an underscore"
                )


def _names_used(member: Any) -> Iterator[str]:
    """The attributes and globals that a method's code mentions."""
    for wrapper in ("fget", "func", "__wrapped__", "__code__"):
        member = getattr(member, wrapper, member)
    if isinstance(member, CodeType):
        yield from member.co_names
        for constant in member.co_consts:
            yield from _names_used(constant)


def _check_fields(loss_type: type[Loss]) -> None:
    """A dataclass's constructor knows only the defaults and the hook that it was generated with."""
    maker = _owner(loss_type, "__init__")
    if maker is None or "__dataclass_fields__" not in vars(maker):
        return
    if hasattr(loss_type, "__post_init__") and not hasattr(maker, "__post_init__"):
        raise ValueError(f"__post_init__ is never called: put @dataclass on {loss_type.__name__}")
    for field in dataclasses.fields(maker):
        owner = _owner(loss_type, field.name)
        if owner is None or owner in (Loss, RegressionLoss) or field.default is dataclasses.MISSING:
            continue
        value = vars(owner)[field.name]
        is_declared = field.name in inspect.get_annotations(owner) and "__dataclass_fields__" in vars(owner)
        if not is_declared and repr(value) != repr(field.default):
            raise ValueError(
                f"{owner.__name__} sets {field.name} = {value!r}, but the constructor's default "
                f"{field.default!r} hides it. Give it a type annotation, and put @dataclass on the class"
            )
