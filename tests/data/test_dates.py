"""Time zones, and years of two digits."""

import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import orthogon
from orthogon.data._centuries import window_around, window_of_short
from orthogon.data._zones import on_clock

pytestmark = pytest.mark.any_isa

SECONDS = np.random.default_rng(0).integers(2 * 365 * 86400, size=500)
TIMES = pd.Series(pd.Timestamp("2022-01-01", tz="UTC") + pd.to_timedelta(SECONDS, "s"))
CHICAGO = TIMES.dt.tz_convert("America/Chicago")
AT_WORK = CHICAGO.dt.hour.between(9, 16)
FORMS = {
    "stored": CHICAGO,
    "offsets": CHICAGO.astype(str),
    "bare": CHICAGO.dt.tz_localize(None),
    "bare text": CHICAGO.dt.strftime("%Y-%m-%d %H:%M:%S"),
    "UTC": TIMES,
    "Tokyo's offset": TIMES.dt.tz_convert("Asia/Tokyo").astype(str),
}


@given(
    st.lists(st.integers(0, 2 * 10**9), min_size=1),
    st.sampled_from(["America/Chicago", "Australia/Lord_Howe", "Asia/Kathmandu", "-03:30", "UTC"]),
)
def test_a_zone_shows_the_clock_that_pandas_does(instants, zone):
    local = pd.to_datetime(instants, unit="s", utc=True).tz_convert(zone).tz_localize(None)
    assert_array_equal(
        on_clock(np.array(instants, float), zone), (local - pd.Timestamp(0)).total_seconds()
    )


@pytest.mark.parametrize("trained", ["stored", "offsets", "bare"])
def test_a_model_reads_every_form_of_a_time_on_one_clock(trained, tmp_path):
    model = orthogon.TableClassifier(random_state=0).fit({"at": FORMS[trained]}, AT_WORK)
    assert model.validation_score_ > 0.95
    expected = model.predict_proba({"at": FORMS[trained]})
    orthogon.save(model, tmp_path / "model.npz")
    for copy in (pickle.loads(pickle.dumps(model)), orthogon.load(tmp_path / "model.npz")):
        for form in list(FORMS.values())[: 4 if trained == "bare" else None]:
            frame = pd.DataFrame({"at": form})
            frame.to_parquet(tmp_path / "t.parquet")
            for rows in (frame, frame[:3], orthogon.open_table(tmp_path / "t.parquet")):
                found = copy.predict_proba(rows)
                assert_allclose(found, expected[: len(found)], atol=1e-5)


@pytest.mark.parametrize("form", ["bare", "UTC", "Tokyo's offset"])
def test_another_zone_is_not_drift(form):
    assert orthogon.drift_test({"at": CHICAGO}, {"at": FORMS[form]}, random_state=0).pvalue > 0.9


@pytest.mark.parametrize(
    ("years", "first"),
    [
        (range(40, 100), 1940),
        (range(55, 76), 1955),
        ([98, 99, 0, 1], 1998),
        ([*range(35, 100), *range(8)], 1935),
        ([23, 24], 2023),
        ([65], None),
        (range(25, 66), None),
        ([24, 70], None),
        (range(100), None),
    ],
)
def test_two_digit_years_show_their_century_or_do_not(years, first):
    window = window_of_short(years)
    assert first == (window and min(window + (year - window) % 100 for year in years))


def test_a_date_that_stands_for_no_end_shows_no_century():
    assert window_around(Counter({1950: 5, 1970: 5, 9999: 50})) == 1910


def test_the_century_is_that_of_training_or_of_the_other_dates():
    born = pd.Series(pd.date_range("1930-01-01", "1966-01-01", periods=200).normalize())
    short = born.dt.strftime("%m/%d/%y")
    model = orthogon.TableRegressor(random_state=0).fit({"born": born}, born.dt.year)
    assert model.predict({"born": ["12/31/65"]})[0] == pytest.approx(1965, abs=1.5)
    mixed = short.where(np.arange(200) % 9 > 0, born.dt.strftime("%m/%d/%Y"))
    again = orthogon.TableRegressor(random_state=0).fit({"born": mixed}, born.dt.year)
    assert_array_equal(again.predict({"born": born}), model.predict({"born": born}))
    assert orthogon.drift_test({"born": short}, {"born": born}, random_state=0).pvalue > 0.9
    with pytest.raises(ValueError, match="nothing shows their century"):
        model.fit({"born": short}, born.dt.year)
    centuries = pd.Series(pd.date_range("1800-01-01", "2020-01-01", periods=200))
    with pytest.raises(ValueError, match="'12/31/65', and nothing shows its century"):
        model.fit({"born": centuries}, born.dt.year).predict({"born": ["12/31/65"]})
