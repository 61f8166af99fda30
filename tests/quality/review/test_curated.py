"""Between nights, the review must show what the next night will make of the decisions."""

from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.dataset.decisions import Action
from pipeline.dataset.taxonomy import Taxonomy
from pipeline.errors import PestlineError
from quality.review import history
from quality.review.curated import Curated
from quality.review.inventory import Inventory
from quality.review.requests import Request, decide
from tests.table_nights import TableNights, id_of

NAMES = ["moth", "plain", "disputed", "disputed again", "moth again", "plain again"]
ACTIONS = ["relabel", "confirm", "reject", "restore", "not_a_copy", "is_a_copy", "undo", "undo"]
STEP = st.tuples(st.sampled_from(NAMES), st.sampled_from(ACTIONS), st.sampled_from(["moth", "new"]))


def first_night():
    nights = TableNights()
    nights.add([*range(12), "moth", "disputed"], side=200)
    nights.add(["plain"], "unlabelled", side=200)
    nights.add(["moth again", "plain again"], "unlabelled")
    nights.add(["disputed again"], "fly")
    for name in NAMES[:3]:
        nights.link(name, f"{name} again")
    nights.night()
    return nights


def outcome(photos):
    """Whether a class is large enough, only a night can say."""
    photos = photos.loc[list(map(id_of, NAMES))]
    statuses = photos.status.replace("waiting", "included")
    return dict(zip(NAMES, zip(photos.label.fillna(""), statuses, strict=True), strict=True))


@settings(max_examples=20)
@given(st.lists(st.lists(STEP, min_size=2, max_size=6), min_size=2, max_size=2))
def test_photos_stand_as_the_next_night_will_have_them(days):
    nights = first_night()
    for steps in days:
        inventory = Inventory(nights.earlier, Taxonomy([]))
        for name, action, label in steps:
            curated = Curated(inventory, nights.decisions)
            if action == "undo":
                nights.decisions += history.undoing(history.last_batch(curated, "a"), "a")
                continue
            request = Request(
                "it", id_of(name), Action(action), label if action == "relabel" else None
            )
            with suppress(PestlineError):
                nights.decisions += decide(curated, [request], "a")
        shown = Curated(inventory, nights.decisions).photos
        assert outcome(shown) == outcome(nights.night().set_index("id"))
