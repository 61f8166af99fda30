from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.dataset.decisions import Action, Decision, read_decisions, record, standing
from pipeline.errors import PestlineError
from pipeline.photos.boxes import Box
from pipeline.workspace.paths import Workspace


def decision(photo, action=Action.REJECT, who="a curator"):
    return Decision(id=photo, action=action, label="moth", boxes=(), who=who)


def test_curators_who_write_at_once_lose_nothing(tmp_path):
    workspace = Workspace(tmp_path)
    photos = [str(number) for number in range(40)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda photo: record(workspace, [decision(photo)]), photos))
    assert sorted(d.id for d in read_decisions(workspace)) == sorted(photos)


def test_any_text_survives_the_log(tmp_path):
    workspace = Workspace(tmp_path)
    written = [decision("a", who='line\nbreak\u2028 "=<b>稻')]
    record(workspace, written)
    assert read_decisions(workspace) == written


@pytest.mark.parametrize("line", ["<<<<<<< HEAD", '{"id": "b", "action": "relabel", "who": "x"}'])
def test_a_line_that_is_no_decision_is_named(tmp_path, line):
    workspace = Workspace(tmp_path)
    record(workspace, [decision("a")])
    workspace.decisions.write_text(workspace.decisions.read_text() + line)
    with pytest.raises(PestlineError, match=r"Line 2 of curation/decisions\.jsonl"):
        read_decisions(workspace)


@given(st.lists(st.builds(decision, st.sampled_from("ab"), st.sampled_from(Action))))
def test_undo_takes_back_exactly_the_latest_decision_on_its_photo(log):
    undone = [*log, decision("a", Action.RELABEL), decision("a", Action.UNDO)]
    assert standing(undone) == standing(log)


def boxing(frame, numbers):
    boxes = tuple(Box(number, 0, number + 10, 10) for number in numbers)
    return Decision(id=frame, action=Action.BOXES, boxes=boxes, who="a curator")


@given(
    st.lists(
        st.lists(
            st.builds(boxing, st.sampled_from("ab"), st.sets(st.integers(0, 5)))
            | st.builds(decision, st.sampled_from("ab"), st.just(Action.UNDO))
        ),
        max_size=5,
    )
)
def test_boxes_are_read_as_they_were_decided(tmp_path_factory, batches):
    workspace = Workspace(tmp_path_factory.mktemp("log"))
    for batch in batches:
        record(workspace, batch)
    written = [one for batch in batches for one in batch]
    assert [set(one.boxes) for one in read_decisions(workspace)] == [
        set(one.boxes) for one in written
    ]


def test_correcting_one_box_of_many_takes_a_short_line(tmp_path):
    workspace = Workspace(tmp_path)
    record(workspace, [boxing("card", range(500))])
    record(workspace, [boxing("card", range(1, 501))])
    first, second = workspace.decisions.read_text().splitlines()
    assert len(second) < len(first) / 20

    workspace.decisions.write_text(second)
    with pytest.raises(PestlineError, match=r"Line 1 .* changes boxes that no earlier line gives"):
        read_decisions(workspace)
