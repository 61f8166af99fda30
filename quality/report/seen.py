"""The report's account of what was seen: counts by device and pest, with pictures as evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import pandas as pd

from pipeline.dataset.devices import Devices
from pipeline.photos.stored import StoredPhoto
from pipeline.sightings.counts import count
from pipeline.sightings.individuals import Census
from pipeline.sightings.sheets import counts_csv
from pipeline.sightings.state import Alert
from pipeline.store.index import Store
from quality.pages.render import thumbnail

_DAYS = 28
_WEEK, _YEAR = pd.Timedelta(days=7), pd.Timedelta(days=366)
_DEVICES, _DEVICES_WITH_PICTURES = 200, 12
_LABELS, _PICTURES = 8, 4  # Of a device, and of a label.
_PICTURE_SIDE = 96


@dataclass(frozen=True)
class Pest:
    label: str
    daily: list[int | None]  # The last `_DAYS`. None where nothing was surveyed.
    week: int
    unsure: int
    threshold: int | None
    has_alert: bool
    pictures: list[str]


@dataclass(frozen=True)
class Catch:
    """One device's, up to its own latest date."""

    device: str
    site: str
    dates: list[date]
    pests: list[Pest]
    more_pests: int


@dataclass(frozen=True)
class WhatWasSeen:
    catches: list[Catch]  # Those with alerts first, then the latest and largest.
    more_devices: int
    without_device: list[tuple[str, int]]  # Labels and counts, in the last week that has any.
    csv: bytes  # Each device's latest year.


def what_was_seen(
    census: Census, store: Store, devices: Devices, alerts: Sequence[Alert]
) -> WhatWasSeen | None:
    files = census.survey.used_files
    if files.empty:
        return None
    latest = files.groupby("device", dropna=False).date.transform("max")
    counts = count(census, files[(files.date > latest - pd.Timedelta(days=_DAYS))])
    last = counts.groupby("device", dropna=False).date.transform("max")
    alarming = {(alert.device, alert.label) for alert in alerts}
    counts = counts.assign(
        week=counts["count"].where(counts.date > last - _WEEK, 0),
        unsure=counts.unsure.where(counts.date > last - _WEEK, 0),
        has_alert=[pair in alarming for pair in zip(counts.device, counts.label, strict=True)],
    )
    ranks = counts.groupby("device").agg({"has_alert": "any", "date": "max", "week": "sum"})
    order = ranks.sort_values(list(ranks), ascending=False, kind="stable").index
    order = [name for name in order if devices.get(name).active]
    evidence, by_device = _Evidence(census, store, order), counts.groupby("device")
    loose = counts[counts.device.isna() & (counts.week > 0)].groupby("label").week.sum()
    return WhatWasSeen(
        catches=[
            _catch(name, by_device.get_group(name), census, devices, evidence)
            for name in order[:_DEVICES]
        ],
        more_devices=len(order[_DEVICES:]),
        without_device=list(loose.sort_values(ascending=False, kind="stable").items()),
        csv=counts_csv(count(census, files[files.date > latest - _YEAR]), devices),
    )


class _Evidence:
    """Pictures of the first devices' latest individuals."""

    def __init__(self, census: Census, store: Store, devices: list[str]) -> None:
        own = census.individuals[census.individuals.device.isin(devices[:_DEVICES_WITH_PICTURES])]
        own = own[own.date > own.groupby("device").date.transform("max") - pd.Timedelta(days=_DAYS)]
        own = own.sort_values(["date", "sure", "confidence"], ascending=False, kind="stable")
        self._shown = own.groupby(["device", "label"]).head(_PICTURES)
        self._crops = census.survey.pictures(self._shown.index)
        self._store = store

    def of(self, device: str, label: str) -> list[str]:
        own = self._shown[(self._shown.device == device) & (self._shown.label == label)]
        photos = [StoredPhoto.whole(self._crops[one]) for one in own.index[own.is_frame]]
        if not own.is_frame.all():  # The store's index takes a while to read.
            photos += [place.load() for place in self._store.locate(own.photo[~own.is_frame])]
        return [thumbnail(photo, _PICTURE_SIDE) for photo in photos]


def _catch(
    device: str, counts: pd.DataFrame, census: Census, devices: Devices, evidence: _Evidence
) -> Catch:
    dates = pd.date_range(end=counts.date.max(), periods=_DAYS)
    daily = counts.set_index(["date", "label"])["count"].unstack(fill_value=0).reindex(dates)
    totals = counts.groupby("label").agg(
        {"has_alert": "any", "week": "sum", "count": "sum", "unsure": "sum"}
    )
    totals = totals[(totals["count"] > 0) | (len(totals) == 1)]
    totals = totals.sort_values(["has_alert", "week", "count"], ascending=False, kind="stable")
    pests = [
        Pest(
            label=own.Index,
            daily=[None if pd.isna(number) else int(number) for number in daily[own.Index]],
            week=own.week,
            unsure=own.unsure,
            threshold=census.taxonomy.taxon(own.Index).threshold,
            has_alert=own.has_alert,
            pictures=evidence.of(device, own.Index),
        )
        for own in totals[:_LABELS].itertuples()
    ]
    return Catch(device, devices.get(device).site, list(dates.date), pests, len(totals[_LABELS:]))
