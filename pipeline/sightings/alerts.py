"""The rules that turn counts into alerts. Each device is judged up to its own latest date."""

import hashlib
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from pipeline.dataset.devices import Devices
from pipeline.dataset.taxonomy import Taxonomy, closest_class
from pipeline.photos.boxes import UNIDENTIFIED
from pipeline.sightings.state import Alert, Cause, Finding

_WEEK = 7
_NEWS = 28  # Days. A backlog's older outbreaks are history.
_PAST, _FEWEST_PAST = 28, 3  # Days, and the dates with counts among them.
_RISES = {_WEEK: 3, 1: 5}  # By days, the times the usual number that are sharp.
_BY_CHANCE = 0.001


def findings(counts: pd.DataFrame, taxonomy: Taxonomy, devices: Devices) -> list[Finding]:
    """Of each cause, device and label, the latest."""
    found: list[Finding] = []
    for device, own in counts.groupby("device"):
        if devices.get(str(device)).active:
            trap = _Trap(str(device), own)
            for label in trap.recent_labels:
                if (taxon := taxonomy.taxon(label)).active:
                    found += trap.findings(label, taxon.threshold)
    return sorted(found, key=lambda one: (list(Cause).index(one.cause), -one.count))


def renewed(
    earlier: Sequence[Alert],
    found: Sequence[Finding],
    taxonomy: Taxonomy,
    devices: Devices,
    now: datetime,
) -> list[Alert]:
    """A finding goes on from an earlier alert, unless a week without it lies between them."""
    before = {(one.cause, one.device, taxonomy.taxon(one.label).name): one for one in earlier}
    alerts = []
    for one in found:
        name = f"{one.cause} {one.device} {one.label} {one.since}"
        id_, updated = hashlib.sha256(name.encode()).hexdigest()[:16], now
        old = before.get((one.cause, one.device, one.label))
        if old and (one.cause == Cause.FIRST_SIGHTING or (one.since - old.until).days <= _WEEK):
            id_, one.since = old.id, min(one.since, old.since)
            updated = old.updated if old.until == one.until else now
        site, advice = devices.get(one.device).site, taxonomy.taxon(one.label).advice
        alerts.append(Alert(**dict(one), id=id_, site=site, advice=advice, updated=updated))
    return alerts


def slips(counts: pd.DataFrame, taxonomy: Taxonomy, devices: Devices) -> Iterator[str]:
    """Rows that have no effect, and whose names are close to ones that have no row."""
    labels, names = counts.label.unique(), counts.device.dropna().unique()
    unlisted = [label for label in labels if not taxonomy.listed(label)]
    for taxon in taxonomy.taxa:
        is_idle = taxon.threshold is not None and taxon.name not in labels
        if is_idle and (close := closest_class(taxon.name, unlisted)):
            yield (
                f"The threshold of '{taxon.name}' does not hold for '{close}'. If they are one "
                "class, make it a synonym in taxonomy.csv; if not, give it a row."
            )
    others = [name for name in names if not devices.listed(name)]
    for name in devices.unknown_among(names):
        if close := closest_class(name, others):
            yield f"devices.csv has no row for '{close}', but one for '{name}', which sent nothing."


class _Trap:
    """One device's counts, on the dates for which it has any. Days are numbered from the epoch."""

    def __init__(self, device: str, counts: pd.DataFrame) -> None:
        self._device = device
        days = counts.date.to_numpy("datetime64[D]").astype(int)
        self._days, rows = np.unique(days, return_inverse=True)
        columns, labels = pd.factorize(counts.label)
        table = np.zeros((len(labels), 2, len(self._days)), int)
        table[columns, :, rows] = counts[["count", "unsure"]]
        self._counts = dict(zip(labels, table, strict=True))
        self._recent = range(self._after(self._days[-1] - _NEWS), len(self._days))
        since = self._after(self._days[-1] - _NEWS - _WEEK)
        self.recent_labels = [name for name, own in self._counts.items() if own[0, since:].any()]

    def findings(self, label: str, threshold: int | None) -> Iterator[Finding]:
        counts, unsure = self._counts[label]
        hits = {
            Cause.THRESHOLD: list(self._over(counts, threshold)),
            Cause.RISE: list(self._rises(counts)),
            Cause.FIRST_SIGHTING: list(self._first(counts - unsure, label)),
        }
        for cause, own in hits.items():
            if not own:
                continue
            held = self._days[[at for at, _, _ in own]]
            since = held[np.diff(held, prepend=held[0] - _WEEK - 1) > _WEEK][-1]
            at, days, bar = own[-1]
            span = self._span(at, days)
            yield Finding(
                cause=cause,
                device=self._device,
                label=label,
                since=_date(since),
                until=_date(held[-1]),
                days=days,
                count=counts[span].sum(),
                unsure=unsure[span].sum(),
                bar=round(bar, 1),
            )

    def _over(self, counts: np.ndarray, threshold: int | None) -> Iterator[tuple[int, int, float]]:
        """Each hit is the place of a date, the days that count up to it, and their bar."""
        for at in self._recent:
            if threshold is not None and counts[self._span(at, _WEEK)].sum() > threshold:
                yield at, _WEEK, threshold

    def _rises(self, counts: np.ndarray) -> Iterator[tuple[int, int, float]]:
        # Before its first count, a pest may only have been one that no model could name.
        known_from = int(np.argmax(counts > 0))
        for at in self._recent:
            for days, times in _RISES.items() if counts[at] else ():
                now = self._span(at, days)
                start = max(known_from, self._after(self._days[at] - days - _PAST))
                if now.start - start < _FEWEST_PAST:
                    continue
                usual = counts[start : now.start].sum() * self._exposure(start, now.start, at)
                count, least = counts[now].sum(), max(usual, 1)
                if count >= times * least and pdtrc(count - 1, least) < _BY_CHANCE:
                    yield at, days, usual
                    break

    def _first(self, sure: np.ndarray, label: str) -> Iterator[tuple[int, int, float]]:
        if label != UNIDENTIFIED and sure.any() and (at := np.argmax(sure > 0)) in self._recent:
            yield int(at), 1, 0

    def _exposure(self, past: int, now: int, last: int) -> float:
        """How much longer the trap caught in the dates from `now` than in those from `past`.

        A sheet catches only on the nights that it is lit, but a card also between its photos. So
        it is the larger of the two, and a camera that comes back on is no outbreak.
        """
        days = self._days
        pause = (days[now - 1] - days[past]) / (now - 1 - past)
        return max(last + 1 - now, (days[last] - days[now - 1]) / pause) / (now - past)

    def _span(self, at: int, days: int) -> slice:
        return slice(self._after(self._days[at] - days), at + 1)

    def _after(self, day: int) -> int:
        return int(np.searchsorted(self._days, day, "right"))


def _date(day: int) -> date:
    return date(1970, 1, 1) + timedelta(days=int(day))
