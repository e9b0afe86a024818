"""What a user can say about a file."""

from collections.abc import Sequence
from dataclasses import dataclass

from boostcore._base.checks import check_choice, check_integer


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. None means "tell from the file". docs/files.md describes each field."""

    format: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip: int = 0
    date_format: str | None = None
    encoding: str = "utf-8"
    nulls: Sequence[str] = ()
    text: Sequence[str] = ()
    numbers: Sequence[str] = ()
    ignore: Sequence[str] = ()

    def __post_init__(self) -> None:
        spelled_out = {"tab": "\t", r"\t": "\t", "space": " "}
        object.__setattr__(self, "separator", spelled_out.get(self.separator or "", self.separator))
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise ValueError(f"--separator must be one character, 'tab' or 'space', not {self.separator!r}.")
        check_choice("--format", self.format or "csv", ("csv", "parquet", "libsvm"))
        check_choice("--decimal", self.decimal or ".", (".", ","))
        check_integer("--skip", self.skip, 0)
        try:
            "".encode(self.encoding)
        except LookupError:
            raise ValueError(f"--encoding {self.encoding!r} is unknown. Try cp1252 or utf-16.") from None
