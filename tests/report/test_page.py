import json
import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

from shrinkboost import BoostClassifier, BoostRegressor, ShrinkboostWarning, load
from shrinkboost.cli.main import main
from shrinkboost.report import charts

SCRIPT, MATHS = "<script>alert(1)</script>", "$x_1^$"
PLAIN = {"learning_rate": 0.3, "n_estimators": 10, "max_depth": 3}
FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)


def awkward(rows, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({SCRIPT: random.normal(size=rows), MATHS: random.choice([MATHS, "</svg><img>", "日本"], rows)})
    X["years"], X["tariff"] = random.uniform(0.2, 1, rows), X[SCRIPT] / 5
    X["claims"] = random.poisson(X.years * np.exp(X[SCRIPT] / 2 + (X[MATHS] == MATHS)))
    X.loc[::11, SCRIPT] = np.nan
    return X


TRAINING, TEST = awkward(1500, 0), awkward(800, 1)


@pytest.fixture(scope="module")
def model():
    return BoostRegressor(loss="poisson", exposure="years", offset="tariff").fit(TRAINING, "claims")


@pytest.fixture
def browser(tmp_path):
    from selenium import webdriver

    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("the report was not opened in a browser: install chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in [*FLAGS.split(), f"user-data-dir={tmp_path / 'profile'}", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def run(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def text_of(model, tmp_path, *rows):
    model.report(path := tmp_path / "report.html", *rows)
    return " ".join(re.sub(r"<[^>]*>", " ", path.read_text(encoding="utf-8")).split())


def test_a_browser_shows_names_as_text_with_no_error_and_no_request(model, browser, tmp_path):
    model.report(path := tmp_path / "report.html", TEST, "claims")
    browser.get(path.as_uri())
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    sent = [each["params"] for each in events if each["method"] == "Network.requestWillBeSent"]
    assert [each["request"]["url"] for each in sent if each["documentURL"] == path.as_uri()] == [path.as_uri()]
    assert browser.get_log("browser") == []
    assert browser.find_elements("css selector", "script, img, iframe, a") == []
    for selector in ("figcaption b", "svg text"):
        shown = browser.execute_script(f"return [...document.querySelectorAll('{selector}')].map(e => e.textContent)")
        assert {SCRIPT, MATHS} <= set(shown)
    assert {"</svg><img>", "日本"} <= set(shown)
    headings = [each.text for each in browser.find_elements("tag name", "h2")]
    assert headings[:3] == [
        "Yes, the model beats the tariff.",
        "The learning rate, and why",
        "The fit on held-out rows",
    ]
    phone = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360


def test_each_chart_draws_names_as_text_on_the_axes_given(model):
    checks, labels = model.checks(), np.array([MATHS, SCRIPT, "_c"])[TRAINING.claims.clip(upper=2)]
    classifier = BoostClassifier(learning_rate=0.5, max_depth=2).fit(X := TRAINING[[SCRIPT, "years"]], labels)
    plain_levels = TEST[TEST[MATHS] != "日本"]
    drawings = [
        *((plot, checks) for plot in (charts.plot_lift, charts.plot_double_lift, charts.plot_lorenz)),
        *((plot, classifier.checks()) for plot in (charts.plot_calibration, charts.plot_roc, charts.plot_confusion)),
        (charts.plot_class_totals, classifier.checks()),
        (charts.plot_by_level, model.checks(plain_levels, "claims"), MATHS),
        (charts.plot_importance, model.importance()),
        (charts.plot_dependence, model.partial_dependence(plain_levels, [MATHS, SCRIPT], points=4, max_rows=20)),
        (charts.plot_dependence, classifier.partial_dependence(X, SCRIPT, max_rows=20)),
        (charts.plot_waterfall, model.explain(plain_levels)),
    ]
    for plot, *subject in drawings:
        ax = Figure().add_subplot()
        assert plot(*subject, ax=ax) is ax
        assert ax.has_data()
        ax.figure.draw_without_rendering()  # the bad mathematics would raise here
    line = charts.plot_lift(checks, Figure().add_subplot()).lines[0]
    np.testing.assert_allclose(line.get_ydata(), checks.by_decile.expected / checks.by_decile.weight)


def test_without_rows_the_report_rests_on_what_the_fit_held_out(model, tmp_path):
    text = text_of(model, tmp_path)
    assert f"Measured on {model.checks().source}" in text
    assert "Double lift" in text
    assert "partial dependence need rows" in text


def test_a_plain_fit_is_not_judged_on_its_training_rows_and_a_leak_is_named(tmp_path):
    rows = TRAINING[["years", "claims"]].assign(paid=TRAINING.claims * 900.0, fixed=1)
    text = text_of(BoostRegressor(**PLAIN, loss="poisson").fit(rows, "claims"), tmp_path, rows, "claims")
    assert "has not been tested" in text
    assert "--test" in text
    assert "Lorenz" not in text
    assert re.search("looks like a leak.*comes from “paid”", text)
    assert re.search("no part in any prediction: [^.]*“fixed”", text)


def test_a_classifiers_report_notes_blanks_unseen_levels_and_spare_columns(tmp_path):
    def named(rows):
        return rows[[SCRIPT, MATHS]].set_axis(["size", "town"], axis=1)

    model, new = BoostClassifier(**PLAIN).fit(named(TRAINING), TRAINING.claims > 0), named(TEST).assign(id=1)
    new.loc[:7, "town"] = "Elsewhere"
    with pytest.warns(ShrinkboostWarning, match="unseen level"):
        text = text_of(model, tmp_path, new, TEST.claims > 0)
    for part in ("“town” in 8 rows (1.0%)", "“size” in 73 rows", "ignored here: “id”", "at threshold 0.5", "ROC curve"):
        assert part in text
    assert "looks like a leak" not in text


def test_the_commands(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("m.sb")
    TEST.to_csv("test.csv", index=False)

    assert model.checks(TEST, "claims").verdict in run("report m.sb --test test.csv -o r.html").output
    assert "800 held-out rows" in (tmp_path / "r.html").read_text(encoding="utf-8")
    row = int(np.argmax(TEST[MATHS] == MATHS))
    explained = run(f"explain m.sb test.csv --row {row} --rounds 12 --plot w.png").output
    assert repr(model.explain(TEST.iloc[row])) in explained
    assert repr(model.ledger(TEST.iloc[row])) in explained
    assert (tmp_path / "w.png").read_bytes().startswith(b"\x89PNG")
    assert "the data has 800 rows" in run("explain m.sb test.csv --row 800").output
    assert "would destroy an input" in run("report m.sb test.csv -o test.csv").output


def test_a_plain_fit_takes_its_report_and_its_intervals_from_the_test_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rows in {"training.csv": TRAINING, "test.csv": TEST}.items():
        rows[["tariff", "claims"]].to_csv(name, index=False)
    fit = "fit training.csv --target claims --loss poisson --learning-rate 0.3 --n-estimators 5 -o m.sb --report r.html"
    assert "training rows cannot stand in" in run(fit).output
    assert "1,500 training rows" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "Intervals need held-out rows" in run("predict m.sb test.csv --coverage 0.8").output
    assert "On 800 held-out rows (a test set)" in run(f"{fit} --test test.csv").output
    run("predict m.sb test.csv --coverage 0.8 -o ends.csv")
    np.testing.assert_allclose(pd.read_csv("ends.csv")[["lower", "upper"]], load("m.sb").predict_interval(TEST, 0.8))
