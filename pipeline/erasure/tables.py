"""What is left of the stored label tables and annotations, once they name no erased photo."""

import json
from collections import defaultdict
from typing import NamedTuple

import pandas as pd

from pipeline.dataset.devices import device_key
from pipeline.erasure.plan import File, stored_as
from pipeline.sources import ip102
from pipeline.sources.claims import Claim, Form
from pipeline.sources.keys import Keys
from pipeline.store.index import Store
from pipeline.store.records import Kind


class Cut(NamedTuple):
    tables: dict[str, str | None]  # See `ErasurePlan`.
    emptied: set[File]  # Those that spoke of erased photos alone, and so go with them.
    names: set[str]  # As the tables spell them.


def cut_tables(store: Store, files: pd.DataFrame, is_chosen: pd.Series, device: str | None) -> Cut:
    """Files with the same bytes are stored once, so a row goes only if none of them needs it."""
    chosen = set(files.loc[is_chosen, ["source", "key", "id"]].itertuples(index=False, name=None))
    cut = Cut({}, set(), set())
    claims: dict[str, list[Claim]] = {}
    needed: dict[str, set[int]] = defaultdict(set)
    is_used = set()
    for source, tables in store.index[store.index.kind == Kind.TABLE].groupby("source"):
        is_photo = (files.source == source) & files.kind.isin([Kind.PHOTO, Kind.UNREADABLE])
        photos = _Photos(files.key[is_photo], files.key[is_photo & ~is_chosen], device)
        for row in tables.itertuples():
            name, file = stored_as(row.id, row.checksum), (row.source, row.key, row.id)
            own = claims.setdefault(name, [Claim(*one) for one in json.loads(store.read(row))])
            staying = {at for at, one in enumerate(own) if not photos.are_erased(row.key, one)}
            if own and not staying:
                cut.emptied.add(file)
            elif file not in chosen:
                needed[name] |= staying
                is_used.add(name)
    for name, own in claims.items():
        left = [own[at] for at in sorted(needed[name])]
        if name not in is_used or len(left) < len(own):
            # Padded, so that nothing else in its shard moves.
            text = json.dumps(left).ljust(len(json.dumps(own)))
            cut.tables[name] = text if name in is_used else None
            cut.names.update({claim.file for claim in own} - {claim.file for claim in left})
    return cut


class _Photos:
    """Those of one source."""

    def __init__(self, keys: pd.Series, staying: pd.Series, device: str | None) -> None:
        self._keys, self._staying = Keys(keys.unique()), set(staying)
        self._device = device and device_key(device)

    def are_erased(self, table: str, claim: Claim) -> bool:
        """All that the claim may mean. If it means none yet, its device tells."""
        if claim.form == Form.NAME or table.endswith(ip102.CLASSES):
            return False
        if meant := [key for keys in self._keys.meant(table, claim.file) for key in keys]:
            return self._staying.isdisjoint(meant)
        return bool(claim.device) and device_key(claim.device) == self._device
