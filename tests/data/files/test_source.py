"""Formats, globs and batches, and files read for a fitted model."""

import datetime
import gzip
import os
import pickle
import sys
import tempfile
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from file_cells import contents, kinds

from shrinkboost import BoostClassifier, BoostRegressor, load
from shrinkboost.data.files import blocks, inputs, parquet, source
from shrinkboost.data.files.source import DataFile
from shrinkboost.data.table import as_table
from shrinkboost.errors import DataError, SettingError, ShrinkboostWarning

PLAIN = {"learning_rate": 0.5, "n_estimators": 8, "min_samples_leaf": 2}
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "parquet": lambda frame, path: frame.to_parquet(path, row_group_size=70),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
    "jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
}


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "Start Date": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 300, 200), "D"),
            "zip": random.choice(["007", "7", "10"], 200),
            "country": random.choice(["NA", "DE", None], 200),
            "size": np.where(random.random(200) < 0.1, np.nan, random.uniform(1, 9, 200).round(3)),
            "new": random.random(200) < 0.5,
        }
    )
    signal = frame["Start Date"].dt.month + 3 * (frame.zip == "007") + 2 * (frame.country == "NA") + frame.new
    return frame.assign(y=(signal + frame["size"].fillna(0)).round(3))


def written(frame, path):
    WRITERS[path.name.split(".", 1)[1]](frame, path)
    return path


@pytest.mark.parametrize("ending", WRITERS)
def test_every_format_gives_the_frame_and_its_model(frame, tmp_path, ending):
    path = written(frame, tmp_path / f"it's [1].{ending}")
    assert contents(as_table(path)) == contents(as_table(frame))
    assert kinds(as_table(path)) == kinds(as_table(frame))
    expected = BoostRegressor(**PLAIN).fit(frame, "y").predict(frame)
    assert np.array_equal(BoostRegressor(**PLAIN).fit(path, "y").predict(path), expected)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize(("rows", "start"), [(1, 197), (64, 0), (33, 75), (500, 130)])
def test_batches_of_a_glob_add_up_to_the_table(frame, tmp_path, tiny_blocks, monkeypatch, ending, rows, start):
    monkeypatch.setattr(parquet, "_WHOLE_GROUP", 1)
    written(frame[:120], tmp_path / f"a.{ending}")
    written(frame[:0].astype({"country": "string", "zip": "string"}), tmp_path / f"b.{ending}")
    written(frame[120:].iloc[:, ::-1].rename(columns=str.upper), tmp_path / f"c.{ending}")
    file = DataFile(tmp_path / f"*.{ending}")
    for _ in range(2):
        batches = list(file.batches(rows, start))
        assert [batch.first_row for batch in batches] == list(range(start, 200, rows))
        for batch in batches:
            assert contents(batch) == contents(as_table(frame[batch.first_row :][:rows]))
            assert kinds(batch) == kinds(as_table(frame))
    assert contents(pickle.loads(pickle.dumps(DataFile(tmp_path, drop="zip"))).table()).keys() == set(frame) - {"zip"}


@pytest.mark.parametrize("groups", [[5], [1, 1, 1, 30, 0, 2], [100], [4, 4, 4], []])
def test_parquet_spans_cover_each_row_once(groups):
    spans = list(parquet._spans(groups, 4))
    assert [row for span in spans for row in range(*span)] == list(range(sum(groups)))
    assert all(0 < stop - start <= 16 for start, stop in spans)


def test_files_of_a_glob_must_agree(save, tmp_path):
    save("a,b\n1,2\n", "1.csv"), save("a,c\n1,2\n", "2.csv")
    with pytest.raises(DataError, match=r"Only one of .* has a column 'b'"):
        DataFile(tmp_path / "*.csv").table()
    with pytest.raises(FileNotFoundError):
        DataFile(tmp_path / "*.tsv").table()


def test_folders_give_a_partitioned_table_its_columns(tmp_path):
    frame = pd.DataFrame({"x": [1.0, 2, 3], "year": [2023, 2024, 2024], "zip": ["007", "a/b", None], "y": [1.0, 5, 9]})
    frame.to_parquet(root := tmp_path / "run=3", partition_cols=["year", "zip"])
    assert contents(DataFile(root / "**/*.parquet").table()) == contents(as_table(frame.iloc[[0, 2, 1]]))
    model = BoostRegressor(**PLAIN).fit(root / "**/*.parquet", "y")
    assert model.predict(root / "year=2023/**/*.parquet") == model.predict(frame[:1])


def test_a_partitioned_table_is_read_by_its_folders_name(tmp_path):
    frame = pd.DataFrame({"x": [1.0, 2, 3], "year": [2023, 2024, 2024], "_zone": ["a", "a", "b"]})
    frame.to_parquet(tmp_path, partition_cols=["year", "_zone"])
    (tmp_path / "year=2023" / "_SUCCESS").touch(), (tmp_path / "_temporary").mkdir()
    assert contents(DataFile(tmp_path).table()) == contents(as_table(frame))
    (tmp_path / "year=2024" / "old").mkdir()
    with pytest.raises(DataError, match=r"holds the folder .*old"):
        DataFile(tmp_path).table()


def test_folders_of_text_files_are_warned_of(save, tmp_path):
    for year in (2023, 2024):
        (tmp_path / f"year={year}").mkdir(), save("a,b\n1,2\n", f"year={year}/part.csv")
    with pytest.warns(ShrinkboostWarning, match="'year' is only in the folders' names"):
        DataFile(tmp_path / "*/*.csv").table()


def test_a_file_that_changes_is_looked_at_anew(save):
    file = DataFile(save("a,b\n1,2\n"))
    assert contents(file.table()) == {"a": [1], "b": [2]}
    save("b;a\nx;1,5\n")
    assert contents(file.table()) == {"b": ["x"], "a": [1.5]}


def test_temporary_copies_go_with_the_file(save, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch)), monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setattr(inputs, "_LAST_DESCRIPTOR", 0)
    file = DataFile(save("a,b\n1,2\n".encode("utf-16")))
    assert file.table().rows == len(list(scratch.iterdir())) == 1
    del file
    assert not list(scratch.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="only there can a file with no name be opened again")
def test_temporary_copies_have_no_name_that_a_kill_could_leave(save, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch)), monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setattr(inputs, "_LAST_DESCRIPTOR", 1 << 20)

    def held():
        return sum(os.path.realpath(link).startswith(str(scratch)) for link in Path("/proc/self/fd").iterdir())

    file = DataFile(save('{"a": 1, "b": 2}\n'))
    assert contents(file.table()) == {"a": [1], "b": [2]}
    assert held()
    assert not list(scratch.iterdir())
    del file
    assert not held()


@pytest.mark.parametrize(
    ("odd", "options", "noted"),
    [
        ("-200 -200,0", {}, True),
        ("-200 -200,0", {"blanks": ["-200"]}, False),
        ("-200 -200", {"text": ["a"]}, False),
        ("-200 -3", {}, False),
        ("-200,5 -200,5", {}, False),
        ("-1 -1", {}, False),
    ],
)
def test_the_notes_point_out_a_number_that_may_stand_for_a_blank(save, odd, options, noted):
    path = save("a;b\n" + "".join(f"{cell};1,5\n" for cell in [*range(30), *odd.split()]))
    note = "  -200 is the only negative number in a. If it stands for a blank, pass --blank -200."
    assert [each for each in DataFile(path, **options).notes() if "--blank" in each] == [note] * noted


def test_memory_does_not_grow_with_the_file(save, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1 << 15)

    def peak(rows):
        file = DataFile(save(gzip.compress(b"a,b\n" + b"1.5,word\n" * rows, 1)), n_jobs=1)
        file.notes()
        tracemalloc.start()
        assert sum(batch.rows for batch in file.batches(1000)) == rows
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(500_000) < 1.3 * peak(50_000)


def test_parquet_types(tmp_path):
    moment = datetime.datetime(1970, 1, 2, 0, 0, 0, 500_000, datetime.UTC)
    columns = {
        "zoned": pa.array([moment, None], pa.timestamp("us", "Asia/Tokyo")),
        "nanos": pa.array([moment.replace(tzinfo=None), None], pa.timestamp("ns")),
        "day": pa.array([moment.date(), None]),
        "time": pa.array([datetime.time(1), None]),
        "small": pa.array([3, None], pa.uint8()),
        "money": pa.array([5, None]).cast(pa.decimal128(22, 2)),
        "nothing": pa.array([None, None]),
        'no "text" {}': pa.array([None, None], pa.string()),
        "id": pa.array([2**60 + 1, 2**60 + 2]),
        "list": pa.array([[1], [2]]),
    }
    pq.write_table(pa.table(columns), path := tmp_path / "types.parquet")
    found = list(contents(DataFile(path, text="id", drop="list").table()).values())
    assert [column[0] for column in found] == [86400.5, 86400.5, 86400, 3600, 3, 5, None, None, str(2**60 + 1)]
    assert [column[1] for column in found[:-1]] == [None] * 8
    with pytest.raises(DataError, match=r"'list' holds .* Flatten or drop"):
        contents(DataFile(path).table())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PAR1\x15\x04 cut short", "Cannot read"),
        (b"PK\x03\x04 cut short", "no workbook"),
        ('{"a": 1}\n{"a": \n{"a": 2}\n', "Line 2 of"),
        ('{"a": 1}\n' * 50 + '{"a": "oops"}\n', "'oops' on record 51"),
    ],
    ids=range(4),
)
def test_damaged_files(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_json_keys_may_come_late(read):
    assert read('{"a": 1}\n{"a": 2.5, "b": "x"}\n') == {"a": [1, 2.5], "b": [None, "x"]}


def test_sheets(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"About this file": []}).to_excel(book, sheet_name="Notes", index=False)
        for name, first in (("Train", 1), ("Test", 5)):
            pd.DataFrame({"a": [first], "b": [2]}).to_excel(book, sheet_name=name, index=False)
    with pytest.warns(ShrinkboostWarning, match="Only the sheet 'Train'.*'Test'"):
        assert contents(as_table(path))["a"] == [1]
    assert contents(DataFile(path, sheet="Test").table())["a"] == [5]
    with pytest.raises(DataError, match="Did you mean 'Test'"):
        DataFile(path, sheet="tests").table()


class TestForAModel:
    @pytest.fixture
    def model(self, frame, tmp_path):
        """From a German file, and through a model file."""
        frame.to_csv(tmp_path / "fit.csv", index=False, sep=";", decimal=",", date_format="%d/%m/%Y")
        BoostRegressor(**PLAIN).fit(tmp_path / "fit.csv", "y").save(tmp_path / "model.sb")
        return load(tmp_path / "model.sb")

    @pytest.fixture
    def expected(self, model):
        row = {
            "Start Date": [datetime.date(2024, 9, 1)],
            "zip": ["7"],
            "country": ["NA"],
            "size": [1.234],
            "new": [True],
        }
        return model.predict(row).tolist()

    @pytest.mark.parametrize(
        "content",
        [
            "Start Date;zip;country;size;new\n01/09/2024;7;NA;1,234;TRUE\n",
            "NEW,Size ,junk,junk,Country,ZIP,start_date\n1,1.234,01/02/03,x,NA,7,2024-09-01\n",
            "Title\nStart Date|zip|country|size|new\nSep 1, 2024|7|NA|1.234|yes\n",
        ],
    )
    def test_one_row_is_read_as_the_fit_was(self, model, expected, save, content):
        assert model.predict(save(content)).tolist() == expected

    @pytest.mark.parametrize("target", ["", ";5"])
    def test_no_header(self, model, expected, save, target):
        with pytest.warns(ShrinkboostWarning, match="no header"):
            assert model.predict(save(f"01/09/2024;7;NA;1,234;true{target}\n")).tolist() == expected

    def test_a_files_own_evidence_beats_the_fits(self, model, expected, save):
        content = "Start Date;zip;country;size;new\n09/01/2024;7;NA;1.234;true\n09/13/2024;7;NA;0.5;true\n"
        assert model.predict(save(content)).tolist()[:1] == expected

    @pytest.mark.parametrize(
        ("row", "message"),
        [
            ("2024-09-01,7,NA,big,true", "'size' holds 'big' on line 2"),
            ("45536,7,NA,1,true", "'45536' on line 2 .* a date is expected"),
            ("2024-09-01,7,NA,5%,true", "% sign"),
            ("01/09/2024,7,NA,1,true", "--date-order"),
        ],
    )
    def test_cells_that_do_not_suit_the_model(self, model, save, row, message):
        with pytest.raises(DataError, match=message):
            model.predict(save(f"Start Date,zip,country,size,new\n{row}\n"))

    def test_one_warning_for_all_batches(self, model, frame, tmp_path, monkeypatch):
        monkeypatch.setattr(source, "_BATCH_CELLS", 1)
        path = written(frame.assign(country="FR"), tmp_path / "new.csv")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            assert len(model.predict(path)) == 200
        assert [str(each.message).endswith("unseen level in 200 rows.") for each in caught] == [True]

    def test_no_rows(self, model, save):
        assert model.predict(save("Start Date,zip,country,size,new\n")).shape == (0,)

    def test_a_column_that_was_empty_may_hold_anything(self, save):
        model = BoostRegressor(**PLAIN).fit(save("a,note,y\n" + "1,,1\n2,,5\n" * 9), "y")
        assert model.predict(save("a,note\n2,words\n"))[0] == pytest.approx(5, abs=0.1)

    def test_a_model_of_an_array_reads_by_position(self, save):
        X = np.random.default_rng(0).normal(size=(50, 2))
        model = BoostRegressor(**PLAIN).fit(X, X[:, 0])
        np.savetxt(path := save(""), X)
        assert np.array_equal(model.predict(path), model.predict(X))

    def test_svmlight(self, save):
        X = np.random.default_rng(0).normal(size=(50, 2))
        model = BoostRegressor(**PLAIN).fit(X, X[:, 1])
        path = save("1 1:0.5 7:1\n0 0:2\n", "new.svm")
        assert np.array_equal(model.predict(path), model.predict(np.array([[0, 0.5], [2, 0]])))
        assert as_table(path, model.model_.task.schema).matrix.toarray().tolist() == [[0, 0.5], [2, 0]]
        with pytest.raises(DataError, match="svmlight"):
            as_table(path)

    def test_validation_files_and_declared_categories(self, save):
        train = save("code,y\n" + "1,01\n2,10\n" * 60 + "X,10\n", "train.csv")
        model = BoostClassifier(**PLAIN, categorical_features=["code"])
        model.fit(train, "y", X_val=save("CODE,Y\n2,10\n1,01\n", "held.csv"))
        assert model.predict(save("code\n1\n2\n")).tolist() == ["01", "10"]


def test_an_unknown_option_is_refused_with_the_known_ones():
    with pytest.raises(SettingError, match=r"no option 'sep'.*'separator'"):
        DataFile("any.csv", sep=";")
