"""Keep users' text from running as a formula when a spreadsheet opens our CSV."""

import re

# Spreadsheets in East Asian locales also start a formula at the full-width forms of these signs.
_FORMULA = re.compile(r"\s*[-+=@\uff0d\uff0b\uff1d\uff20]")
_SIGN_OR_NUMBER = re.compile(r"[-+]( ?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)?", re.IGNORECASE)


def escape_formula(text: str) -> str:
    """The text, with an apostrophe in front if a spreadsheet would run it."""
    return "'" + text if _FORMULA.match(text) and not _SIGN_OR_NUMBER.fullmatch(text) else text
