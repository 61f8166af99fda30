import pandas as pd

from quality.review import finding
from tests.quality.review.photos import decided, desk_of, photo, predictions_of


def test_part_of_any_files_name_finds_its_photo():
    rows = [photo("a", key="Trap (7)/cafe\u0301_00002.jpg"), photo("b")]
    rows += [photo("b", status="copy", copy_of="b", key="x/00002.JPG")]
    desk = desk_of(rows)
    assert finding.by_name(desk, " 00002.jpg").tolist() == ["a", "b"]
    assert finding.by_name(desk, "(7)/caf\u00e9").tolist() == ["a"]


def test_a_burst_is_one_insect_and_not_a_cameras_whole_night():
    def taken(id_, seconds, **columns):
        time = pd.Timestamp("2025-06-01") + pd.Timedelta(seconds=seconds)
        return photo(id_, group="night", device="trap", taken=time, **columns)

    rows = [taken("a", 0), taken("b", 4), taken("c", 9), taken("later", 600)]
    rows += [taken("t1", 1, track="7"), taken("t2", 900, track="7"), taken("other", 2, track="8")]
    desk = desk_of(rows)
    assert finding.burst(desk, "b").tolist() == ["a", "b", "c"]
    assert finding.burst(desk, "t1").tolist() == ["t1", "t2"]


def test_only_sure_predictions_that_change_an_undecided_label_are_on_offer():
    rows = [photo(id_, None, "unlabelled") for id_ in ("sure", "unsure", "decided")]
    said = dict.fromkeys(["sure", "decided", "agreed"], ("moth", 0.95)) | {"unsure": ("moth", 0.6)}
    desk = desk_of([*rows, photo("agreed")], predictions_of(said), [decided("decided", "reject")])
    assert finding.sure_news(desk).tolist() == ["sure"]
