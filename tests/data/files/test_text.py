"""Untidy text gives the clean file's table, and what cannot be read rightly is refused with its line."""

import bz2
import datetime
import gzip
import unicodedata
from compression import zstd

import numpy as np
import pytest
from file_cells import contents, kinds, lines

from shrinkboost.data.files.options import MAX_COLUMNS, MAX_LINE
from shrinkboost.data.files.source import DataFile
from shrinkboost.errors import DataError, SettingError, ShrinkboostWarning

DAYS = [datetime.date(2024, 1, 1) + datetime.timedelta(7 * i) for i in range(120)]
PRICES = (np.random.default_rng(0).normal(size=120) * 20_000).round(2).tolist()
TOWNS = ["Orléans", "Köln", "Old York"] * 40
AGES = [None if i % 9 == 4 else 20 + i % 50 for i in range(120)]
CLEAN = {
    "town": TOWNS,
    "day": [(day - datetime.date(1970, 1, 1)).total_seconds() for day in DAYS],
    "age": AGES,
    "price": PRICES,
}
SWAP = str.maketrans(",.", ".,")


def spelt(separator=",", end="\n", date="%Y-%m-%d", price=str, blank="", cell="{}"):
    rows = zip(
        TOWNS, (day.strftime(date) for day in DAYS), (age or blank for age in AGES), map(price, PRICES), strict=True
    )
    return lines([map(cell.format, row) for row in [CLEAN, *rows]], separator, end)


UNTIDY = {
    "clean": spelt(),
    **{f"separator {each!r}": spelt(each) for each in (";", "\t", "|", ", ")},
    **{f"line end {each!r}": spelt(end=each) for each in ("\r\n", "\r", "\n\n", ",\n", ",,\r\n", "\n  \n")},
    **{f"dates {each}": spelt(date=each) for each in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%Y/%m/%d")},
    **{f"blank {each}": spelt(blank=each) for each in ("NA", "n/a", "NULL", "NaN", "?", "-", "***", "#DIV/0!", " ")},
    **{f"encoding {each}": spelt().encode(each) for each in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")},
    "decimal commas": spelt(";", price=lambda price: str(price).translate(SWAP)),
    "quoted decimal commas": spelt(price=lambda price: f'"{price}"'.translate(SWAP)),
    "thousands commas": spelt(price='"{:,.2f}"'.format),
    "thousands points": spelt(";", price=lambda price: f"{price:,.2f}".translate(SWAP)),
    "thousands spaces": spelt(";", price=lambda price: f"{price:,.2f} €".replace(",", "\xa0").replace(".", ",")),
    "accountants": spelt("\t", price=lambda price: f"${price:,.2f}" if price > 0 else f"(${-price:,.2f})"),
    "exponents": spelt(price="{:.9E}".format),
    "quotes": spelt(cell='"{}"'),
    "spaces": spelt(cell=" {} "),
    "no last line end": spelt().rstrip(),
    "title": "Prices\n\nExported, with care\n" + spelt(),
    "padded title": "Prices,,,\n,,,\n" + spelt() + ",,,\n,,,\n",
    "comments": "# a, b, c, d, e, f\n# 2024\n" + spelt(),
    "group names": "Where,,What,\n" + spelt(),
    "separator line": "sep=;\n" + spelt(";"),
    "empty first column": "".join(f",{line}\n" for line in spelt().splitlines()),
    "accents apart": unicodedata.normalize("NFD", spelt()),
    "quick bzip2": bz2.compress(spelt().encode(), 1),
    "gzip": gzip.compress(spelt().encode()),
    "zstd": zstd.compress(spelt().encode()),
    "gzip of utf-16": gzip.compress(spelt("\t").encode("utf-16")),
}


@pytest.mark.parametrize("form", UNTIDY)
def test_an_untidy_file_gives_the_clean_table(read, form):
    assert read(UNTIDY[form]) == CLEAN


@pytest.mark.parametrize("form", UNTIDY)
def test_and_so_it_does_in_many_blocks(read, form, tiny_blocks):
    assert read(UNTIDY[form]) == CLEAN


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp932", ["東京都の港区", "おおさか", "さっぽろ市"]),
        ("gb18030", ["北京市", "上海市", "广州市"]),
        *((each, words) for each in ("cp1252", "utf-8") for words in (["café", "b", "c"], ["a£", "€", "Île"])),
    ],
)
def test_other_windows_encodings(read, encoding, words):
    content = lines([["town", "y"], *zip(words, "123", strict=True)]).encode(encoding)
    assert read(content)["town"] == read(content, encoding=encoding)["town"] == words


def test_a_code_page_of_other_letters_is_named(read):
    assert read(lines([["town", "y"], ["Москва", 1]]).encode("cp1251"), encoding="cp1251")["town"] == ["Москва"]


def test_the_first_accent_may_come_late(read):
    assert read(("a,b\n" + "plain,1\n" * 300_000 + "café,2\n").encode("cp1252"))["a"][-1] == "café"


def test_no_header(read):
    assert list(read(spelt().split("\n", 1)[1]).values()) == list(CLEAN.values())
    assert read('ham\tsay "hi\nspam\t"win" now\nham\tok\n')["column2"] == ['say "hi', '"win" now', "ok"]
    assert read("a,b\nc,d\n", header=False) == {"column1": ["a", "c"], "column2": ["b", "d"]}


@pytest.mark.parametrize("header", ["0,1,2", "0,1,y", "id,2019,2020", ",a,b"])
def test_headers_that_hold_numbers_or_nothing(read, header):
    assert [len(column) for column in read(f"{header}\n5.5,7,1\n3,4.5,9\n").values()] == [2, 2, 2]


def test_one_column(read):
    assert read('town\nNew York\n""\nOld York\n') == {"town": ["New York", None, "Old York"]}


def test_codes_stay_text(read):
    assert read("zip,country,doors,y\n007,NA,2,1\n7,DE,5more,2\n10,,4,3\n7,N/A,5more,4\n") == {
        "zip": ["007", "7", "10", "7"],
        "country": ["NA", "DE", None, None],
        "doors": ["2", "5more", "4", "5more"],
        "y": [1, 2, 3, 4],
    }


def test_words_for_a_blank_among_text(read):
    content = "colour,stars,y\nred,*,1\nNA,**,2\nNone,***,3\n?,*,4\n"
    assert read(content)["colour"] == ["red", None, "None", None]
    assert read(content)["stars"] == ["*", "**", "***", "*"]
    assert read(content, text="colour")["colour"] == ["red", "NA", "None", "?"]


def test_further_blanks(read):
    content = "a;b;c\n-200;x;1900-01-01\n-200,0;tbd;1970-01-02\n1,5;y;tbd\n"
    assert read(content, blanks=[-200, "tbd", "1900-01-01"]) == {
        "a": [None, None, 1.5],
        "b": ["x", None, "y"],
        "c": [None, 86400, None],
    }


def test_kinds(save):
    table = DataFile(save("a,b,c,d,e,f\nTRUE,18:00,yes,5%,12 kg,\nfalse,06:30,no,7.5%,3 kg,\n")).table()
    assert list(kinds(table).values()) == ["boolean", "duration", "category", "number", "number", "number"]
    assert list(contents(table).values()) == [[1, 0], [64800, 23400], ["yes", "no"], [5, 7.5], [12, 3], [None, None]]


def test_a_decimal_after_a_million_integers(read):
    assert read("a,b\n" + "1000000000,1000000000\n" * 1_000_000 + "1.5,2\n")["a"][-2:] == [1e9, 1.5]


def test_a_column_that_starts_blank_takes_the_kind_of_what_follows(read, tiny_blocks):
    assert read("a,b\n" + "1,\n" * 500 + "2,late\n")["b"][-2:] == [None, "late"]


def test_the_date_order_may_show_late(read, tiny_blocks):
    assert read("a,b\n" + "01/02/1970,1\n" * 500 + "01/13/1970,1\n")["a"][0] == 86400


def test_one_column_settles_another(read):
    assert read("a;b;c;d\n1.234;0,5;02/01/1970;13/01/1970\n") == {"a": [1234], "b": [0.5], "c": [86400], "d": [1036800]}


@pytest.mark.parametrize(
    ("content", "message", "option", "first"),
    [
        ("a,b\n01/02/1970,1\n", r"'01/02/1970' on line 2.*--date-order dmy", {"date_order": "mdy"}, 86400),
        ("a;b\n1,234;1\n", r"'1,234' on line 2.*--decimal", {"decimal": ","}, 1.234),
        ("a;b\n1.234;1\n", r"'1.234' on line 2.*--decimal", {"decimal": ","}, 1234),
        ("a,b\n" + "1,1\n" * 50 + "oops,1\n", r"'a' holds 'oops' on line 52.*--text", {"text": "a"}, "1"),
        ("a,b\n" + "1,1\n" * 500 + "007,1\n", r"'007' on line 502.*--text", {"text": "a"}, "1"),
        ("a,b\n" + "1970-01-01,1\n" * 50 + "soon,1\n", r"'soon' on line 52.*--blank", {"blanks": "soon"}, 0),
        ("a,b\n1,2\n3\n4,5\n", r"line 3 .*'3'.* only 1 cell.*--fill-short-rows", {"fill_short_rows": True}, 1),
        ('a,b\n"x" y,1\nz,2\n', r"line 2 .* closing quote.*--no-quotes", {"quotes": False}, '"x" y'),
        ('a,b\nx,1\n"y,2\nz,3\n', r"opens on line 3 .* never closes", {"quotes": False}, "x"),
    ],
    ids=lambda each: each[:20] if isinstance(each, str) else "",
)
def test_a_refusal_names_the_line_and_an_option_that_works(read, tiny_blocks, content, message, option, first):
    with pytest.raises(DataError, match=message):
        read(content)
    assert read(content, **option)["a"][0] == first


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('Title\r\n\r\na,b,c\r\n"x\r\ny",1,2\r\n\r\n' + "x,1,2\r\n" * 50 + "x,1,2,3\r\n", "line 57 .* more cells"),
        ("a,b\n" + "".join(f"{i}.5,1\nabout,1\n{i},2\n" for i in range(40)), "'about' on line 3"),
        ("a;b\n" + "1,5;1\n" * 9 + "1.5;1\n", "'1.5' on line 11.*decimal mark ','"),
        ("a,b\n" + "13/01/2024,1\n" * 9 + "01/13/2024,1\n", "'01/13/2024' on line 11.*day first"),
        ("a,b\n" + "$5,1\n" * 9 + "€5,1\n", "'€5' on line 11"),
        ("a,b\n1,2\n0,2\n" * 9, "'a' on line 4"),
        ("x\n1,5\n2,5\n", "line 2 .* more cells"),
        ("a,a\n1,2\n", "'a' is a duplicate"),
        ("\n \n", "empty"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x01\x02", "is not CSV"),
        (gzip.compress(spelt().encode())[:-30], "cut short"),
        (zstd.compress(spelt().encode())[:-30], "cut short"),
        ("a,b\né,1\n".encode() + b"x,1\n" * 300_000 + b"\xe9,2\n", "not utf-8 throughout"),
    ],
    ids=range(13),
)
def test_an_inconsistent_file_is_refused(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_a_fault_matters_only_in_a_column_that_is_used(save):
    table = DataFile(save("a,b\n01/02/2024,1\n")).table()
    assert table.column(1).values.tolist() == [1]


def test_short_rows_may_lack_only_columns_that_are_empty(read):
    assert read("a,b,c\n1,2,\n3,4\n") == {"a": [1, 3], "b": [2, 4], "c": [None, None]}


@pytest.mark.parametrize(
    ("content", "message", "expected"),
    [
        ("a,b\nx,1\ny,2\nTotal,3\n", "totals", {"a": ["x", "y"], "b": [1, 2]}),
        ("a\n1\n\n3\n", "1 empty row", {"a": [1, 3]}),
        ("a\n1\n2\n3+\n3+\n2\n", "mostly numbers.*'3\\+'", {"a": ["1", "2", "3+", "3+", "2"]}),
        ("a,b\n1,2\n,\n3,4\n", "1 empty row", {"a": [1, 3], "b": [2, 4]}),
        (",a\n0,5\n1,6\n2,5\n", "numbers the rows", {"a": [5, 6, 5]}),
        ("a\n" + "DE\n" * 6 + "de\n", "both 'DE' and 'de'", {"a": ["DE"] * 6 + ["de"]}),
    ],
)
def test_what_is_left_out_or_looks_wrong_gets_a_warning(read, content, message, expected):
    with pytest.warns(ShrinkboostWarning, match=message):
        assert read(content) == expected


def test_total_may_be_a_level(read):
    assert read("firm,y\nTotal,1\nShell,2\nTotal,3\n")["y"] == [1, 2, 3]
    assert read("firm,y\nBP,4\nShell,2\nTotal,3\n")["y"] == [4, 2, 3]


def test_limits(read):
    with pytest.raises(DataError, match="limit is 100,000"):
        read(lines([[f"c{i}" for i in range(MAX_COLUMNS + 1)]]))
    with pytest.raises(DataError, match="line of over"):
        read(b"a,b\n1," + b"x" * MAX_LINE + b"\n")
    assert len(read("a,b\n1,short\n2," + "x" * 3_000_000 + "\n")["b"][1]) == 3_000_000


@pytest.mark.parametrize("option", [{"separator": "ab"}, {"decimal": ";"}, {"date_order": "dym"}, {"encoding": "no"}])
def test_bad_options(option):
    with pytest.raises(SettingError):
        DataFile("any.csv", **option)
