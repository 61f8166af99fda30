"""Which files a request means, and what goes with them."""

import posixpath
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pandas as pd

from pipeline.dataset.devices import device_key
from pipeline.dataset.erased import Erased, digest
from pipeline.dataset.links import Relation, read_links
from pipeline.dataset.manifest import read_manifest
from pipeline.dataset.taxonomy import Taxonomy
from pipeline.erasure.plan import ErasurePlan, File
from pipeline.erasure.tables import cut_tables
from pipeline.errors import PestlineError
from pipeline.formats.prose import shown
from pipeline.releases.objects import Objects
from pipeline.releases.repository import Repository
from pipeline.sightings.tables import Survey
from pipeline.sources.layout import archive_of
from pipeline.store.files import describe_files
from pipeline.store.index import Store
from pipeline.store.records import Kind, printable
from pipeline.workspace.dvc_state import outputs_in
from pipeline.workspace.paths import Workspace


class ErasureRequest(NamedTuple):
    """A file must fit all that is given."""

    keys: tuple[str, ...] = ()
    prefix: str | None = None
    device: str | None = None
    source: str | None = None


def plan_erasure(workspace: Workspace, request: ErasureRequest) -> ErasurePlan | None:
    """None if this very request has been carried out, and nothing has come since that fits it."""
    store, erased = Store(workspace.store), Erased.load(workspace)
    files = _all_files(store, Taxonomy.load(workspace.taxonomy))
    is_chosen = _fitting(files, request, is_repeated=digest(*request) in erased.requests)
    if not is_chosen.any():
        return None
    if request.device:
        is_chosen |= _lie_among(files, is_chosen)
    cut = cut_tables(store, files, is_chosen, request.device)
    is_chosen |= pd.MultiIndex.from_frame(files[["source", "key", "id"]]).isin(cut.emptied)
    chosen, staying = files[is_chosen], files[~is_chosen]
    photos = set(chosen.id[chosen.kind == Kind.PHOTO]) - set(staying.id)
    boxed = photos.intersection(store.originals.index)
    gone = photos | (_loose_crops(workspace, store, boxed) if boxed else set())
    devices = set(chosen.device.dropna()) - set(staying.device.dropna())
    plan = ErasurePlan(
        files=_triples(chosen) | _triples(_without_contents(chosen, staying)),
        gone=gone,
        tables=cut.tables,
        names={*chosen.key[~chosen.key.isin(staying.key)], *(f"'{name}'" for name in cut.names)},
        devices=devices,
        unlisted=devices if request.device else set(),
        unsurveyed=set(gone),
        unmatched=_dropped_for(workspace, gone),
        erased=erased,
    )
    surveyed = Survey(workspace.sightings).files.reset_index()
    plan.unsurveyed.update(surveyed.photo[plan.has(surveyed, "photo")])
    erased.requests.add(digest(*request))
    erased.count += 1
    erased.photos |= photos
    erased.boxed += len(boxed)
    erased.files |= {digest(*file) for file in _triples(chosen) if file[2]}
    read = store.index[plan.has(store.index)]
    erased.add_entries(read[["source", "key", "etag", "size"]].to_numpy().tolist())
    return plan


def _all_files(store: Store, taxonomy: Taxonomy) -> pd.DataFrame:
    """Also those that `describe_files` leaves out, as their source's first ingest was stopped."""
    columns = ["source", "key", "id"]
    rows = pd.concat([store.index[~store.index.redone], store.latest]).drop_duplicates(columns)
    rows = rows[rows.id.notna() | ~rows.duplicated(["source", "key"], keep=False)]
    devices = describe_files(store, taxonomy)[[*columns, "device"]]
    return rows[[*columns, "kind"]].merge(devices, how="left").fillna({"id": ""})


def _fitting(files: pd.DataFrame, request: ErasureRequest, is_repeated: bool) -> pd.Series:
    fits = pd.Series(True, files.index)
    if request.source is not None:
        fits &= files.source == request.source
    if request.prefix is not None:
        fits &= files.key.str.startswith(printable(request.prefix))
    if request.device is not None:
        fits &= files.device.map(device_key, na_action="ignore") == device_key(request.device)
    if request.keys:
        keys, archives = list(map(printable, request.keys)), files.key.map(archive_of)
        fits &= files.key.isin(keys) | archives.isin(keys)
        if not is_repeated and (unknown := set(keys) - {*files.key[fits], *archives[fits]}):
            raise PestlineError(
                f"No file that fits has the key {shown(min(unknown))}, so nothing was erased: "
                "give the whole key, as `pestline explain` shows it."
            )
        sources = files[fits].groupby("key").source.nunique()
        if len(shared := sources.index[sources > 1]):
            raise PestlineError(
                f"Several sources have the key {shown(shared[0])}, so nothing was erased: "
                "name one with --source."
            )
    if not (fits.any() or is_repeated):
        raise PestlineError(
            "No file fits, so nothing was erased: the manifest has the sources, keys and devices."
        )
    return fits


def _lie_among(files: pd.DataFrame, is_chosen: pd.Series) -> pd.Series:
    """The files with no device, such as its logs, in a folder or archive of its photos alone."""

    def folders(rows: pd.DataFrame) -> set[tuple[str, str]]:
        return {one for own in map(_folders, rows.source, rows.key, strict=True) for one in own}

    others = files[~is_chosen & (files.kind == Kind.PHOTO)]
    own = folders(files[is_chosen]) - folders(others)
    places = map(_folders, files.source, files.key + "/", strict=True)
    return pd.Series([not own.isdisjoint(place) for place in places], files.index)


def _folders(source: str, key: str) -> Iterator[tuple[str, str]]:
    while key := posixpath.dirname(key).rstrip("/"):
        yield source, key


def _without_contents(chosen: pd.DataFrame, staying: pd.DataFrame) -> pd.DataFrame:
    """The rows that say only that such a key was unavailable, or has gone."""
    keys = chosen[["source", "key"]].merge(staying[["source", "key"]], how="left", indicator=True)
    return keys[keys["_merge"] == "left_only"].assign(id="")


def _triples(files: pd.DataFrame) -> set[File]:
    return set(zip(files.source, files.key, files.id, strict=True))


def _loose_crops(workspace: Workspace, store: Store, frames: set[str]) -> set[str]:
    """Only a manifest says whose a crop is. One that none names is cut again, if it is needed."""
    loose = set(store.crops.index)
    for rows in _manifests(workspace, ["id", "crop_of"]):
        loose.difference_update(rows.id[rows.crop_of.notna() & ~rows.crop_of.isin(frames)])
    return loose


def _manifests(workspace: Workspace, columns: list[str]) -> Iterable[pd.DataFrame]:
    repository, objects = Repository(workspace), Objects(workspace)
    locks = repository.versions(workspace.stage_lock, repository.commits())
    hashes = {
        h for lock in locks for h in outputs_in(workspace, lock, [workspace.manifest]).values()
    }
    for data in filter(None, map(objects.read, hashes)):
        yield read_manifest(data, columns)
    if workspace.manifest.exists():
        yield read_manifest(workspace.manifest, columns)


def _dropped_for(workspace: Workspace, gone: set[str]) -> set[str]:
    """A copy was matched against the kept photo alone, so it may be a copy of another copy."""
    links = read_links(workspace.links)
    copies = links[links.relation != Relation.RELATIVE]
    return {*copies.a[copies.b.isin(gone)], *copies.b[copies.a.isin(gone)]} - gone
