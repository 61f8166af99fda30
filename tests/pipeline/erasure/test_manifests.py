"""Erasing any photos from a manifest, on tables alone."""

from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.dataset.erased import Erased
from pipeline.dataset.manifest import MANIFEST, included, read_manifest
from pipeline.erasure.manifests import manifest_without
from pipeline.erasure.plan import ErasurePlan
from pipeline.formats import parquet
from tests.table_nights import TableNights, id_of

PHOTOS = st.integers(0, 11)


@settings(max_examples=25)
@given(st.sets(PHOTOS), st.sets(PHOTOS), st.sets(PHOTOS, min_size=1, max_size=6))
def test_what_others_sent_stays_in_the_data_set_and_in_its_split(twins, copied, erased):
    nights = TableNights()
    nights.add(range(16), side=200)
    for number in twins:
        nights.photos.append(nights.photos[number] | {"key": f"twin {number}"})
    for number in copied:
        nights.add([f"copy {number}"])
        nights.link(number, f"copy {number}")
    before = nights.night()
    files = {("uploads", str(number), id_of(number)) for number in erased}
    gone = {id_of(number) for number in erased - twins}
    nothing = {name: set() for name in ("names", "devices", "unlisted", "unsurveyed", "unmatched")}
    plan = ErasurePlan(files=files, gone=gone, tables={}, erased=Erased(), **nothing)

    left = manifest_without(nights.earlier, plan)

    splits = included(before).set_index("id").split
    assert included(left).set_index("id").split.to_dict() == splits.drop(gone).to_dict()
    assert set(left.copy_of.dropna()) <= set(left.id)
    assert manifest_without(left, plan).equals(left)
    nights.earlier = read_manifest(parquet.to_bytes(left, MANIFEST))
    nights.photos = [one for one in nights.photos if one["key"] not in set(map(str, erased))]
    after = nights.night()
    for number in (erased - twins) & copied:
        heir = after.loc[f"copy {number}"]
        assert (heir.status, heir.split) == ("included", splits[id_of(number)])
