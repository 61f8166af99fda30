from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.dataset.devices import Device, Devices
from pipeline.dataset.taxonomy import Taxon, Taxonomy
from pipeline.sightings.alerts import findings, renewed, slips
from pipeline.sightings.state import Cause, SurveyState

START, NOW = date(2025, 6, 1), datetime(2025, 9, 1, tzinfo=UTC)


def table(daily, label="aphid", unsure=False):
    """None is a date without frames."""
    rows = [
        (pd.Timestamp(START + timedelta(day)), "trap1", label if n else "insect", n, n * unsure)
        for day, n in enumerate(daily)
        if n is not None
    ]
    return pd.DataFrame(rows, columns=["date", "device", "label", "count", "unsure"])


def found(daily, cause, threshold=None, **options):
    taxonomy = Taxonomy([Taxon("aphid", threshold=threshold)])
    return [f for f in findings(table(daily, **options), taxonomy, Devices()) if f.cause == cause]


@given(st.lists(st.integers(0, 9), min_size=1, max_size=28), st.integers(0, 40))
def test_a_threshold_is_passed_exactly_when_seven_days_hold_more(daily, threshold):
    most = max(sum(daily[max(0, end - 6) : end + 1]) for end in range(len(daily)))
    over = found(daily, Cause.THRESHOLD, threshold)
    assert len(over) == (most > threshold)
    assert all(one.count > threshold for one in over)


@pytest.mark.parametrize(
    ("daily", "days"),
    [
        ([2, 1, 2, 1, 20], 1),
        ([2] * 21 + [7] * 7, 7),
        ([10, *[None] * 6] * 3 + [45], 7),  # A card that is photographed each week.
        ([1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 9], 7),
        ([1, 0, 0, 0, 0, 3], None),
        ([2, 40], None),  # It has no past yet.
        ([20] * 20 + [45] * 7, None),
        ([5] * 20 + [None] * 9 + [50], None),  # The card went on catching.
        ([0] * 20 + [30, 30], None),  # A first sighting, or a first model.
    ],
)
def test_a_rise_is_sharp_against_the_devices_own_past(daily, days):
    assert [one.days for one in found(daily, Cause.RISE)] == ([days] if days else [])


def test_chance_alone_seldom_looks_like_a_rise():
    rng = np.random.default_rng(0)
    months = [rng.poisson(rate, 60).tolist() for rate in (0.2, 1, 5, 30) for _ in range(25)]
    assert sum(bool(found(daily, Cause.RISE)) for daily in months) <= 2


def test_a_first_sighting_is_a_sure_and_recent_one_of_a_pest():
    [first] = found([0, 0, 2, 5], Cause.FIRST_SIGHTING)
    assert (first.since, first.count) == (date(2025, 6, 3), 2)
    assert not found([0, 0, 2], Cause.FIRST_SIGHTING, unsure=True)
    assert not found([2], Cause.FIRST_SIGHTING, label="insect")
    assert not found([2] + [0] * 300 + [2], Cause.FIRST_SIGHTING)


def test_an_inactive_device_or_class_raises_none():
    counts = table([50])
    assert findings(counts, Taxonomy(), Devices())
    assert not findings(counts, Taxonomy(), Devices([Device("trap1", active=False)]))
    assert not findings(counts, Taxonomy([Taxon("aphid", active=False)]), Devices())


def test_a_misspelt_row_is_pointed_out_since_it_would_never_alert():
    counts = table([5], "rice water weevil")
    taxa = [Taxon("rice water wevil", threshold=1), Taxon("locust", threshold=0)]
    said = list(slips(counts, Taxonomy(taxa), Devices([Device("trapp1"), Device("orchard")])))
    assert ["wevil" in said[0], "'trapp1'" in said[1], len(said)] == [True, True, 2]
    taxa.append(Taxon("rice water weevil"))
    assert not list(slips(counts, Taxonomy(taxa), Devices([Device("Trap1"), Device("trap11")])))


def test_an_outbreak_is_one_alert_for_as_long_as_it_lasts_and_under_any_name():
    daily, alerts, ids = [0] * 3 + [4] * 60 + [0] * 20 + [30], [], []
    for night in range(1, len(daily) + 1):
        name = "aphid" if night < 30 else "greenfly"
        taxonomy = Taxonomy([Taxon(name, ("aphid",), threshold=10, advice="Scout\nthe field.")])
        now = NOW + timedelta(night)
        today = findings(table(daily[:night], name), taxonomy, Devices())
        alerts = renewed(alerts, today, taxonomy, Devices([Device("trap1", "North")]), now)
        shown = SurveyState(alerts=alerts).recent_alerts(now)
        ids.append(next((one.id for one in shown if one.cause == Cause.THRESHOLD), None))

    assert [night for night in range(1, len(ids)) if ids[night] != ids[night - 1]] == [5, 73, 83]
    assert len(set(ids) - {None}) == 2
    assert alerts[0].sentence == (
        "Over its threshold: greenfly at trap1 (North). 30 individuals in the 7 days to "
        "2025-08-23, where the threshold is 10. Advice: Scout the field."
    )
