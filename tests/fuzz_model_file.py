"""Load mutated model files: each must give a ModelFileError or a model that works.

python tests/fuzz_model_file.py 10000 [FIRST_SEED]
"""

import copy
import faulthandler
import json
import sys
import tempfile
import warnings
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
from conftest import suited
from derived_models import FORMULAS, train_on_derived

import boostcore
from boostcore._modelfile.container import CHECKSUM, MAGIC, PREFIX, VERSION
from boostcore._trees.forest import DTYPES
from boostcore.inputs._derived import HEAD, TERM
from boostcore.storage import ModelFileError

SECONDS_FOR_A_HANG = 60
OLD_FILES = sorted((Path(__file__).parent / "fixtures").rglob("*.model"))
INTEGERS = [0, 1, 2, 3, -1, -2, 255, 16_000, 32_768, 65_535, 2**31 - 1, -(2**31), 2**32, 2**63, 10**400]
FLOATS = [0.0, -0.0, 1.0, -1.0, 5e-324, 1e6, 1e299, -1e299, 1.7e308, -1.7e308]
JSON_VALUES = [
    *INTEGERS,
    *FLOATS,
    *[None, True, False, "", "a", "\ud800", "category", "datetime", "identity", "coherence", "one-vs-rest"],
    *["text", "numbers", "mixed", "exp", "sigmoid", "sorted", "regression", "multi-label", "classification"],
    *[[], [0], [[]], [1, 2], ["a", "b"], [0, 2**62], {}, {"a": 1}, {"infinity": 1}, {"float": "nan"}],
    *[{"dict": [[[], 1]]}, {"set": [[]]}, {"tuple": [1]}, {"unsaved": "function"}],
    *[
        {"numpy": [dtype, shape, "/////w=="]}
        for dtype in ("<U1", "<f4", "|O8", "<i3")
        for shape in (None, [1], [9])
    ],
]


class WithState(type(boostcore.get_loss("squared-error"))):
    def start_state(self, fit):
        return {"number": 1.0, "flat": np.ones(2), "by_row": np.ones((1, fit.n_rows))}


def seed_models():
    """Small models that between them use every part of the format."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 4))
    y = (X[:, :3] + rng.normal(size=(200, 3))).argmax(axis=1)
    X[rng.random(X.shape) < 0.1] = np.nan
    coded = np.column_stack([X, y * 3 + rng.integers(0, 4, 200)])
    small = {"n_estimators": 3, "max_leaf_nodes": 5}
    for loss in boostcore.available_losses():
        yield boostcore.train(X, suited(loss, y), loss, **small)
        yield boostcore.train(
            coded, suited(loss, y), loss, categorical_features=[4], validation_fraction=0.2, **small
        )
    yield boostcore.train(X, np.array(["no", "yes"])[y % 2], class_weight={"no": 2}, **small)
    yield boostcore.train(np.zeros((20, 1)), np.arange(20) % 2, tuning="off")
    yield boostcore.train(X, y, tuning="quick", **small)
    yield boostcore.train(X, pd.DataFrame({"a": y / 2, "b": y}), offset=y, **small)
    yield boostcore.train(X, np.eye(3)[y], **small)
    yield boostcore.train(X, y, "quantile", loss_params={"quantiles": [0.1, 0.9]}, tuning="quick", **small)
    yield boostcore.train(X, y, WithState, **small)
    for rows in (X, coded):
        formulas = FORMULAS[: 4 + (rows is coded)]
        yield train_on_derived(rows, y, formulas, [4] if rows is coded else None, n_estimators=5)[0]
    yield boostcore.train(X[:30], y[:30] / 2, tuning="thorough", n_estimators=1, n_jobs=1)
    yield from map(boostcore.load, OLD_FILES)


def take_apart(content):
    """The header, and a writable copy of the array bytes."""
    stop = PREFIX.size + PREFIX.unpack_from(content)[3]
    return json.loads(content[PREFIX.size : stop]), bytearray(content[stop : -CHECKSUM.size])


def put_together(header, data, version=VERSION):
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    n_bytes = PREFIX.size + len(text) + len(data) + CHECKSUM.size
    return with_checksum(PREFIX.pack(MAGIC, version, n_bytes, len(text)) + text + data)


def with_checksum(body):
    return bytes(body) + CHECKSUM.pack(zlib.crc32(body))


def forest_arrays(header, data):
    arrays, offset = {}, 0
    for name, dtype in DTYPES.items():
        arrays[name] = np.frombuffer(data, dtype, header["forest"][name], offset)
        offset += -(-arrays[name].nbytes // 8) * 8
    return arrays


def derived_arrays(header, data):
    """They end the file, and need no padding."""
    lengths = header.get("derived", {"heads": 0, "terms": 0})
    offset = len(data) - lengths["terms"] * TERM.itemsize
    heads = np.frombuffer(data, HEAD, lengths["heads"], offset - lengths["heads"] * HEAD.itemsize)
    return {"heads": heads, "terms": np.frombuffer(data, TERM, lengths["terms"], offset)}


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def damage(content, rng):
    """The only mutation that leaves the old checksum."""
    at = rng.integers(len(content))
    return content[:at] + pick(rng, [b"", rng.bytes(1) + content[at + 1 :], rng.bytes(3) + content[at:]])


def change_bytes(content, rng):
    body = np.frombuffer(content[: -CHECKSUM.size], np.uint8).copy()
    body[rng.integers(len(body), size=rng.integers(1, 4))] ^= np.uint8(rng.integers(1, 256))
    return with_checksum(body.tobytes())


def resize_arrays(content, rng):
    header, data = take_apart(content)
    at, size = rng.integers(len(data) + 1), pick(rng, [1, 4, 8, 24, len(data)])
    return put_together(
        header, data[:at] + pick(rng, [data[at + size :], bytes(size) + data[at:]]), content[12]
    )


def change_header(content, rng):
    header, data = take_apart(content)
    parent, key = pick(rng, list(places_in(header)))
    old, action = parent[key], rng.integers(6)
    if action == 0:
        del parent[key]
    elif action == 1 and isinstance(old, (int, float, str, list)):
        parent[key] = old * 2
    elif action == 2 and isinstance(old, int):
        parent[key] = old + pick(rng, [-1, 1])
    elif action == 3 and isinstance(old, float):
        parent[key] = pick(rng, FLOATS)
    else:
        parent[key] = copy.deepcopy(pick(rng, JSON_VALUES))
    return put_together(header, data, content[12])


def places_in(item):
    for key in item if isinstance(item, dict) else range(len(item)) if isinstance(item, list) else ():
        yield item, key
        yield from places_in(item[key])


def change_entries(content, rng):
    header, data = take_apart(content)
    arrays = (forest_arrays(header, data) | derived_arrays(header, data)).values()
    columns = [a[name] if name else a for a in arrays if len(a) for name in a.dtype.names or [None]]
    for _ in range(rng.integers(1, 3) if columns else 0):
        column = pick(rng, columns)
        if column.dtype.kind == "f":
            value = pick(rng, [*FLOATS, np.nan, np.inf, -np.inf])
        else:
            value = pick(rng, [pick(rng, INTEGERS[:-2]), int(pick(rng, column)) + pick(rng, [-1, 0, 1])])
        where = slice(None) if rng.random() < 0.1 else rng.integers(len(column))
        column[where] = np.array(value).astype(column.dtype)
    return put_together(header, data, content[12])


MUTATIONS = [damage, change_bytes, resize_arrays, *[change_header] * 3, *[change_entries] * 4]


def rows_for(model, rng):
    """Input that fits whatever columns the mutated model claims to have."""
    X = rng.choice([0, -1, 0.5, np.nan, np.inf, -np.inf], size=(40, model.n_features_in_))
    if not model.schema.columns.non_numbers:
        return [X, scipy.sparse.csr_array(X)]
    X = X.astype(object)
    for index, column in model.schema.columns.non_numbers.items():
        X[:, index] = [pick(rng, [*column.levels, None]) for _ in X]
    return [X]


def exercise(model, rng, path):
    for X in rows_for(model, rng):
        assert np.isfinite(model.raw_scores(X)).all()
        model.decision_function(X, n_rounds=model.n_rounds // 2)
        assert (model.apply(X) < model.forest.shapes["n_leaves"]).all()
        if model.link is not None:  # without one, prediction is up to the plugin
            assert len(model.predict(X)) == X.shape[0]
            assert len(list(model.staged_predict(X))) == model.n_rounds
    assert len({len(column) for column in model.trees_table().values()}) == 1
    assert len({len(column) for column in model.derived_table().values()}) == 1
    assert np.isfinite(model.feature_importances_).all()
    model.truncated(model.n_rounds // 2).save(path)
    model.save(path)


def fuzz(n_files, folder, first_seed=0, before_each=lambda: None):
    """Count the outcomes by mutation. Any other outcome is raised, with the seed that repeats it."""
    path, originals, counts = Path(folder) / "model", [old.read_bytes() for old in OLD_FILES], Counter()
    for model in seed_models():
        model.save(path)
        originals.append(path.read_bytes())
    for seed in range(first_seed, first_seed + n_files):
        before_each()
        rng = np.random.default_rng(seed)
        mutate = pick(rng, MUTATIONS)
        path.write_bytes(mutate(pick(rng, originals), rng))
        try:
            counts[mutate.__name__, try_file(path, rng)] += 1
        except Exception as error:
            error.add_note(f"To repeat: python tests/fuzz_model_file.py 1 {seed}")
            raise
    return counts


def try_file(path, rng):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", "the model is saved|the model was trained with an offset")
        try:
            model = boostcore.load(path)
        except ModelFileError:
            return "refused"
        exercise(model, rng, path)
    return "loaded"


def main(n_files=10_000, first_seed=0):
    faulthandler.enable()
    with tempfile.TemporaryDirectory() as folder:
        counts = fuzz(
            n_files,
            folder,
            first_seed,
            lambda: faulthandler.dump_traceback_later(SECONDS_FOR_A_HANG, exit=True),
        )
    for name in sorted({name for name, _ in counts}):
        print(f"{name:15} {counts[name, 'refused']:6} refused {counts[name, 'loaded']:6} loaded and used")
    print(f"{counts.total()} files: no crash, hang, warning or other exception")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
