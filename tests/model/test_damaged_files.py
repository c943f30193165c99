"""Seeded damage to saved files. Loading gives a clear error, or else a model that can be used.

Most damage is sealed with a new checksum, to reach the checks behind it. SHRINKBOOST_FUZZ_ROUNDS runs more of it.
"""

import contextlib
import copy
import json
import os
import random
import tracemalloc
import warnings
from unittest import mock

import numpy as np
import pytest
import safetensors.numpy

from shrinkboost import BoostClassifier, BoostRegressor, StreamClassifier, StreamRegressor, load
from shrinkboost.errors import ModelFileError, ShrinkboostError
from shrinkboost.export import ExportError
from shrinkboost.model import container

ROUNDS = int(os.environ.get("SHRINKBOOST_FUZZ_ROUNDS", 150))
MOST_BYTES = 100 << 20
NUMBERS = [0, 1, 2, -1, 7, 254, 255, 1 << 15, (1 << 31) - 1, 1 << 31, 1 << 40, -(1 << 63)]
FLOATS = [0.5, -0.5, 1e308, -1e308, 5e-324, np.inf, np.nan]
WORDS = ["", "x", "age", "plan", "category", "date", "log", "softmax", "linear", "boosted", "custom", "quantile"]
ODDITIES = [*NUMBERS, *FLOATS, *WORDS, 10**400, "\ud800", None, True, [], [[]], [0, 1], ["a"], {}, {"width": 1 << 31}]

_draw = np.random.default_rng(0)
ROWS = {
    "age": np.where(_draw.random(300) < 0.1, np.nan, _draw.uniform(18, 80, 300)),
    "plan": _draw.choice(["a", "b", "c", None], 300),
    "town": _draw.choice(list("pqrstuvwxyz"), 300),
    "day": np.datetime64("2020-01-01") + _draw.integers(300, size=300),
    "years": _draw.uniform(0.1, 1, 300),
}
COUNTS = _draw.poisson(1 + 2 * (ROWS["plan"] == "a") + (ROWS["age"] > 50))
PLAIN = {"learning_rate": 0.3, "n_estimators": 3, "max_depth": 3}
FITS = {
    "counts": lambda: BoostRegressor(loss="poisson", exposure="years", max_estimators=4).fit(ROWS, COUNTS),
    "quantiles": lambda: BoostRegressor(loss="quantile", quantile=[0.2, 0.8], **PLAIN).fit(ROWS, COUNTS),
    "two classes": lambda: BoostClassifier(threshold=0.4, offset="years", **PLAIN).fit(ROWS, COUNTS > 1),
    "three classes": lambda: BoostClassifier(**PLAIN).fit(ROWS, np.take(["x", "y", "z"], COUNTS % 3)),
    "stream of counts": lambda: StreamRegressor(loss="poisson", exposure="years", max_iter=3).fit(ROWS, COUNTS),
    "stream of classes": lambda: StreamClassifier(max_levels=5, hash_size=8).partial_fit(ROWS, COUNTS % 3),
}
BATCHES = [({name: column[i::5] for name, column in ROWS.items()}, COUNTS[i::5]) for i in range(5)]
RESUMABLE = {
    "epochs": lambda path: StreamRegressor(checkpoint=path, checkpoint_every=0, max_iter=4).fit(BATCHES),
    "one pass": lambda path: StreamRegressor(checkpoint=path, checkpoint_every=0, max_iter=1, shuffle=False).fit(
        BATCHES
    ),
    "boosting": lambda path: BoostRegressor(
        checkpoint=path, learning_rate=0.3, max_depth=2, max_estimators=4, cv=2
    ).fit(ROWS, COUNTS),
}


@pytest.fixture(scope="module", params=FITS)
def saved(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.sb"
    with warnings.catch_warnings(action="ignore"):
        FITS[request.param]().save(path)
        use(load(path), path.parent)
    return path


def use(estimator, folder):
    assert len(estimator.predict(ROWS)) == 300
    few = {name: column[:3] for name, column in ROWS.items()}
    estimator.shap_values(few)
    if hasattr(estimator, "predict_interval"):
        with contextlib.suppress(ShrinkboostError):  # a plain fit has no held-out rows
            estimator.predict_interval(few)
    estimator.save(folder / "again.sb")
    with contextlib.suppress(ExportError):  # a hashed column
        estimator.export(folder / "model.sql")
        estimator.export(folder / "model.onnx")
    if hasattr(estimator, "partial_fit"):
        estimator.partial_fit(ROWS, COUNTS % 3).predict(few)


def leave_checkpoint(path, kind):
    """Run the fit, and put back one of the checkpoints that it wrote on the way."""
    written, write = [], container.write

    def write_and_remember(*arguments):
        write(*arguments)
        written.append(path.read_bytes())

    with mock.patch.object(container, "write", write_and_remember):
        RESUMABLE[kind](path)
    path.write_bytes(written[len(written) // 2])


def some_place(draw, owner):
    """A list or dictionary within the header, and a key of it. Long parts get no more than their share."""
    key = draw.choice(list(owner) if isinstance(owner, dict) else range(len(owner)))
    deeper = owner[key] and isinstance(owner[key], dict | list) and draw.random() < 0.9
    return some_place(draw, owner[key]) if deeper else (owner, key)


def damage_header(draw, header):
    owner, key = some_place(draw, header)
    match draw.randrange(6):
        case 0:
            del owner[key]
        case 1:
            other, other_key = some_place(draw, header)
            owner[key] = copy.deepcopy(other[other_key])
        case 2 if isinstance(owner[key], int | list):
            owner[key] = owner[key] * 2 if isinstance(owner[key], list) else owner[key] + draw.choice([-1, 1])
        case _:
            owner[key] = copy.deepcopy(draw.choice(ODDITIES))
    return f"header {key!r}"


def damage_array(draw, arrays):
    name = draw.choice(sorted(arrays))
    array = arrays[name]
    match draw.randrange(10) if array.size else 0:
        case 0:
            arrays[name] = np.resize(array, draw.choice([0, 1, array.size // 2, array.size + 1, (1, array.size)]))
        case 1:
            arrays[name] = array.astype(draw.choice(["u1", "i4", "i8", "f4", "f8", "?"]))
        case 2:
            del arrays[name]
        case 3:
            arrays[name] = array[::-1]
        case 4 | 5:
            array.flat[draw.randrange(array.size)] = draw.choice(array.ravel()) + draw.choice([False, True])
        case _:
            values = np.array(NUMBERS + FLOATS * (array.dtype.kind == "f"))
            array.flat[draw.randrange(array.size)] = draw.choice(values.astype(array.dtype))
    return f"array {name!r}"


def sealed_damage(source, target, seed):
    """Write the file again with a change or two, and a checksum that fits them."""
    with container.reading(source) as contents:
        header, arrays = contents.header, {name: array.copy() for name, array in contents.arrays.items()}
    draw = random.Random(seed)
    changes = [
        damage_header(draw, header) if draw.random() < 0.5 else damage_array(draw, arrays)
        for _ in range(draw.choice([1, 1, 1, 2]))
    ]
    container.write(target, container.Contents(header, arrays))
    return changes


@contextlib.contextmanager
def only_clear_errors(note):
    tracemalloc.start()
    try:
        with contextlib.suppress(ShrinkboostError):
            yield
        assert tracemalloc.get_traced_memory()[1] < MOST_BYTES
    except Exception as error:
        error.add_note(note)
        raise
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("ignore")
def test_sealed_damage_is_refused_or_harmless(saved, tmp_path):
    loaded = 0
    for seed in range(ROUNDS):
        changes = sealed_damage(saved, tmp_path / "damaged.sb", seed)
        with only_clear_errors(f"seed {seed} changed {changes}"):
            estimator = load(tmp_path / "damaged.sb")
            loaded += 1
            use(estimator, tmp_path)
    assert 0 < loaded < ROUNDS


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", RESUMABLE)
def test_sealed_damage_to_a_checkpoint_is_refused_or_harmless(tmp_path, kind):
    leave_checkpoint(tmp_path / "sound", kind)
    resumed = 0
    for seed in range(ROUNDS):
        changes = sealed_damage(tmp_path / "sound", tmp_path / "damaged", seed)
        with only_clear_errors(f"seed {seed} changed {changes}"):
            assert len(RESUMABLE[kind](tmp_path / "damaged").predict(ROWS)) == 300
            resumed += 1
    assert 0 < resumed < ROUNDS


def test_any_changed_or_missing_bytes_are_refused(saved, tmp_path):
    whole, draw, path = saved.read_bytes(), random.Random(0), tmp_path / "damaged.sb"
    for _ in range(ROUNDS):
        at, size = draw.randrange(draw.choice([8, len(whole)])), draw.choice([1, 1, 8, 100])
        changed = whole[:at] + bytes(byte ^ draw.randrange(1, 256) for byte in whole[at : at + size])
        path.write_bytes(draw.choice([changed + whole[at + size :], whole[:at], whole + changed]))
        with pytest.raises(ModelFileError, match=r"damaged\.sb"):
            load(path)


def raw_file(listing, data=b""):
    text = json.dumps({"__metadata__": {"shrinkboost": "1"}} | listing).encode()
    return len(text).to_bytes(8, "little") + text + data


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "damaged"),
        (b"age,plan\n30,a\n", "not in shrinkboost's format"),
        (safetensors.numpy.save({"weights": np.ones(3)}), "not in shrinkboost's format"),
        (safetensors.numpy.save({"weights": np.ones(3)}, {"shrinkboost": "999"}), "Upgrade shrinkboost"),
        (raw_file({"a": {"dtype": "F64", "shape": [1 << 40], "data_offsets": [0, 8 << 40]}}), "damaged"),
        (raw_file({"a": {"dtype": "F64", "shape": [0, 1 << 62], "data_offsets": [0, 0]}}), "damaged"),
        (raw_file({"a": {"dtype": "BF16", "shape": [1], "data_offsets": [0, 2]}}, b"ab"), "damaged"),
    ],
    ids=["empty", "text", "foreign", "newer", "huge", "huge and empty", "unknown type"],
)
def test_files_that_are_no_models(tmp_path, content, words):
    (tmp_path / "model.sb").write_bytes(content)
    with pytest.raises(ModelFileError, match=words):
        load(tmp_path / "model.sb")
