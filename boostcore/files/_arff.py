"""Weka's ARFF, rewritten as CSV. SciPy's reader takes no text columns, and no file in batches."""

import re

HEAD = re.compile(r"(?:\s*%.*\n)*+\s*@relation\b(?s:.*?)\n[ \t]*@data\b", re.IGNORECASE)
_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""


def attributes(head: str) -> list[tuple[str, bool]]:
    """Each column's name, and whether it is declared as categories."""
    found = re.findall(rf"(?im)^[ \t]*@attribute\s+({_QUOTED}|[^\s{{]+)\s*({{|string\b|)", head)
    return [(_unquote(name).strip(), bool(kind)) for name, kind in found]


def as_csv(rows: str) -> str:
    """Without comments, and with CSV's quotes. Every line keeps its place, for messages."""
    if re.search(r"(?m)^[ \t]*\{", rows):
        raise ValueError("its rows are sparse ARFF, as in {1 X, 3 Y}. Save it as dense ARFF or as LIBSVM.")
    pattern = rf"(?<![^,\s])({_QUOTED})|(?<!\S)[ \t]*%.*"
    return re.sub(pattern, lambda m: '"' + _unquote(m[1]).replace('"', '""') + '"' if m[1] else "", rows)


def _unquote(text: str) -> str:
    return re.sub(r"""\\([\\'"%])""", r"\1", text[1:-1]) if text[0] in "'\"" else text
