import datetime

import numpy as np
import pytest

from shrinkboost.data.files.dates import date_seconds, time_seconds

SECONDS = np.random.default_rng(0).integers(0, 3_000_000_000, 500)
MOMENTS = [datetime.datetime.fromtimestamp(int(seconds), datetime.UTC) for seconds in SECONDS]


@pytest.mark.parametrize(
    ("spelling", "order"),
    [
        *(("%Y-%m-%d", order) for order in ("dmy", "mdy", "ymd")),
        *((spelling, "dmy") for spelling in ("%d/%m/%Y", "%d.%m.%y", "%d-%m-%Y %H:%M", "%Y/%m/%d %H:%M:%S")),
        *(
            (spelling, "mdy")
            for spelling in ("%m/%d/%y", "%m/%d/%Y %I:%M:%S %p", "%d %b %Y", "%d-%b-%y", "%d%b%Y:%H:%M:%S")
        ),
        *((spelling, "ymd") for spelling in ("%y-%m-%d", "%B %d, %Y", "%a, %d %b %Y %H:%M:%S GMT")),
        ("%Y-%m-%dT%H:%M:%S.250Z", "dmy"),
    ],
)
def test_dates_are_those_of_strptime(spelling, order):
    texts = [moment.strftime(spelling) for moment in MOMENTS]
    expected = [datetime.datetime.strptime(text, spelling).replace(tzinfo=datetime.UTC).timestamp() for text in texts]
    assert date_seconds(texts, order).tolist() == [each + 0.25 * ("250" in spelling) for each in expected]


@pytest.mark.parametrize("zone", ["+05:30", "-0330", "+01", "-00:30"])
def test_zones(zone):
    text = f"2024-03-01T00:10:00{zone}"
    assert date_seconds([text], "dmy")[0] == datetime.datetime.fromisoformat(text).timestamp()


def test_what_is_no_date():
    texts = ["2023-02-29", "31/04/2024", "2024-13-01", "2024-01-00", "1.2.10", "12 34 56", "1 Foo 2024", "1/2/345", ""]
    assert np.isnan(
        date_seconds(
            [
                *texts,
                "2024-01-01 25:00",
                "2024-01-01 10:61",
                "May Jun 2024",
                "20240131",
                "2024-01",
                "Jan 2024",
                "12-2024",
            ],
            "dmy",
        )
    ).all()


def test_times():
    found = time_seconds(["18:30", "12:05 AM", "6:30 pm", "18.00.01", "120:00:00.5", "18.30", "3:75"])
    np.testing.assert_array_equal(found, [66600, 300, 66600, 64801, 432000.5, np.nan, np.nan])
