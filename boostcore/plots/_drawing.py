"""What the plots of a model draw alike. Users' text is always drawn with LITERAL."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from boostcore.comparison._plots import _axes
from boostcore.comparison._tables import printable

LITERAL = {"parse_math": False, "usetex": False}
COLOURS = ("#1f5fbf", "#e07b00", "#1a8f3c", "#d62728", "#8e44ad", "#008c99", "#7a4a21", "#d6339a")
GREY = "#c4c9d0"
LONGEST_NAME, LONGEST_FORMULA = 34, 52  # characters


def open_axes(ax: Any, size: tuple[float, float] = (8, 5)) -> Any:
    """`size`, in inches, is for a new figure."""
    opened = _axes(ax)
    if ax is None:
        opened.figure.set_size_inches(size)
    return opened


def shorten(text: object, longest: int = LONGEST_NAME) -> str:
    line, half = printable(text), longest // 2
    return line if len(line) <= longest else f"{line[:half]}…{line[1 - half :]}"


def name_rows(ax: Any, names: Sequence[str], longest: int = LONGEST_NAME) -> None:
    """Name the heights 0, 1 and so on, from the top down."""
    ax.set_yticks(range(len(names)), [shorten(name, longest) for name in names], **LITERAL)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def add_legend(ax: Any, labels: dict[Any, str], **options: Any) -> None:
    """The labels are put in afterwards, since a legend may drop those that start with an underscore."""
    legend = ax.legend([*labels], ["line"] * len(labels), fontsize="small", title_fontsize="small", **options)
    for text, label in zip(legend.get_texts(), labels.values(), strict=True):
        text.set(text=label, **LITERAL)


def add_row_counts(ax: Any, edges: Any, counts: Any) -> Any:
    """Draw a histogram in a strip above the plot, and return the strip."""
    with suppress(AttributeError):  # raised if the caller's axis has a format of its own
        ax.ticklabel_format(axis="y", scilimits=(-9, 15), useOffset=False)  # the strip would hide a factor
    strip = ax.inset_axes([0, 1.03, 1, 0.13], sharex=ax)
    strip.bar(edges[:-1], counts, edges[1:] - edges[:-1], align="edge", color=GREY, edgecolor="white", lw=0.5)
    strip.spines[["top", "right"]].set_visible(False)
    strip.tick_params(bottom=False, labelbottom=False, labelsize="small")
    strip.set_yticks([max(counts)], [f"{max(counts):,}"])
    strip.set_ylabel("Rows", size="small")
    strip.xaxis.get_offset_text().set_visible(False)
    return strip
