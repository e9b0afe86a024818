"""Files that must not load, and what the error says."""

import pickle
from pathlib import Path

import fuzz_model_file
import numpy as np
import pytest
from fuzz_model_file import forest_arrays, put_together, take_apart, with_checksum

import boostcore
from boostcore import limits
from boostcore.storage import ModelFileError

FIXTURE = Path(__file__).parent / "fixtures" / "format-1.model"
GOOD = FIXTURE.read_bytes()


@pytest.fixture
def refused(tmp_path):
    def check(content, message):
        (tmp_path / "bad.model").write_bytes(content)
        with pytest.raises(ModelFileError, match=rf"bad\.model .*{message}"):
            boostcore.load(tmp_path / "bad.model")

    return check


@pytest.mark.parametrize(
    "content", [b"", b"a,b\n1,2\n", pickle.dumps([1]), GOOD.replace(b"\r\n", b"\n")], ids=len
)
def test_not_a_model(content, refused):
    refused(content, "not a boostcore model")


def test_cut_short_or_altered(refused):
    for size in [*range(1, 40), *range(40, len(GOOD), 97), len(GOOD) - 1]:
        refused(GOOD[:size], "cut short")
    for at in [*range(24, len(GOOD), 97), len(GOOD) - 1]:
        refused(GOOD[:at] + bytes([GOOD[at] ^ 1]) + GOOD[at + 1 :], "altered")
    refused(GOOD + b"\n", "altered")


def test_newer_version(refused):
    refused(GOOD[:12] + b"\3" + GOOD[13:], "newer version.*format 3")


def test_size_limit(refused, tmp_path, monkeypatch):
    model = boostcore.load(FIXTURE)
    monkeypatch.setattr(limits, "MAX_MODEL_BYTES", len(GOOD) - 1)
    with pytest.raises(ValueError, match="too many bytes"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
    refused(GOOD, "too large")


@pytest.mark.parametrize(
    ("array", "field", "value", "message"),
    [
        ("splits", "leaf", 60_000, "out of range"),
        ("splits", "leaf", 1, "cycle"),
        ("splits", "feature", 4, "feature is out of range"),
        ("shapes", "output", 3, "class is out of range"),
        ("shapes", "n_leaves", 2**31 - 1, "leaf count"),
        ("levels", ..., 4, "level is out of range"),
        ("values", ..., np.nan, "not finite"),
    ],
)
def test_invalid_trees(array, field, value, message, refused):
    header, data = take_apart(GOOD)
    forest_arrays(header, data)[array][field][0] = value
    refused(put_together(header, data), message)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("start", [0.0], "3 finite"),
        ("start", [0.0, 0.0, np.nan], "not JSON"),
        ("link", {"kind": "eval", "scale": 1.0}, "link's kind"),
        ("params", {"loss": "mart"}, "unknown parameter"),
        ("params", {"subsample": "all"}, "subsample"),
        ("history", {"train_loss": [4], "notes": [4, 2**40]}, "does not fit"),
        ("history", {"train_loss": [4]}, "more array bytes"),
        ("stop_reason", 1, "wrong type"),
        ("extra", 1, "just the fields"),
    ],
)
def test_invalid_header(field, value, message, refused):
    header, data = take_apart(GOOD)
    refused(put_together(header | {field: value}, data), message)


def test_header_is_strict_json(refused):
    refused(with_checksum(GOOD[:-4].replace(b'"link"', b'"loss"')), "repeats a key")
    size = int.from_bytes(GOOD[24:32], "little")
    refused(with_checksum(GOOD[:32] + b"[" * size + GOOD[32 + size : -4]), "not a valid model")


def test_mutated_files_are_refused_or_work(tmp_path):
    counts = fuzz_model_file.fuzz(500, tmp_path)
    for mutation in ("change_header", "change_entries"):
        assert counts[mutation, "refused"] > 10
        assert counts[mutation, "loaded"] > 10


@pytest.mark.parametrize("fault", [{"decimal": "x"}, {"dates": 1}, {"nulls": [[]]}, {"more": None}])
def test_invalid_notation(fault, refused):
    header, data = take_apart(GOOD)
    header["notation"] = {"separator": ";", "decimal": ",", "dates": None, "nulls": []} | fault
    refused(put_together(header, data), "notation")
