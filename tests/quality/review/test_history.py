from pipeline.dataset.decisions import Action
from quality.review import history
from quality.review.requests import Request, decide
from tests.quality.review.photos import curated_of, photo

ROWS = [photo("a"), photo("copy", status="copy", copy_of="a"), photo("b"), photo("c")]


class Log(list):
    def click(self, who, ids, action, label=None):
        requests = [Request("it", id_, Action(action), label) for id_ in ids]
        self.extend(decide(self.now, requests, who))

    def undo(self, who):
        self.extend(history.undoing(history.last_batch(self.now, who), who))

    def redo(self, who):
        self.extend(history.redoing(history.last_undone(self, who), who))

    @property
    def now(self):
        return curated_of(ROWS, self)

    @property
    def labels(self):
        return "".join(self.now.label(id_)[0] for id_ in "abc")


def test_undo_and_redo_go_back_and_forth_a_click_at_a_time():
    log, seen = Log(), []
    log.click("first", "ab", "relabel", "x")
    log.click("first", "bc", "relabel", "y")
    assert (
        history.described(log.now, history.last_batch(log.now, "first")) == "relabel 2 photos as y"
    )
    for step in (log.undo, log.undo, log.undo, log.redo, log.redo, log.redo):
        step("first")
        seen.append(log.labels)
    assert seen == ["xxm", "mmm", "mmm", "xxm", "xyy", "xyy"]


def test_a_new_decision_ends_the_redoing():
    log = Log()
    log.click("first", "a", "relabel", "x")
    log.undo("first")
    log.click("first", "b", "reject")
    assert history.last_undone(log, "first") == []


def test_neither_takes_back_what_another_has_decided_since_even_on_a_copy():
    log = Log()
    log.click("first", "abc", "relabel", "x")
    log.click("second", ["copy"], "relabel", "y")
    log.undo("first")
    assert log.labels == "ymm"
    log.click("second", "b", "relabel", "z")
    log.redo("first")
    assert log.labels == "yzx"


def test_taking_back_on_a_photo_reaches_a_decision_made_on_its_copy():
    log = Log()
    log.click("first", ["copy"], "relabel", "x")
    log.extend(history.undoing(history.latest_on(log.now, ["a", "copy", "b"]), "second"))
    assert log.now.standing == []
