"""What the gate expects, and what to do about each failure."""

from dataclasses import dataclass

import great_expectations.expectations as gxe

from pipeline.dataset.manifest import SPLITS
from pipeline.params import DatasetParams, IngestParams
from quality.gate.params import ValidateParams

_REBUILD = "make the manifest again with `dvc repro --force --single-item assemble`"


@dataclass(frozen=True)
class Rule:
    name: str
    table: str
    expectation: gxe.Expectation
    problem: str  # Followed by the names of the rows that fail.
    remedy: str
    blocks: bool = True
    in_lines: bool = False  # The rows' names are sentences, each with a remedy of its own.


def gate_rules(ingest: IngestParams, dataset: DatasetParams, params: ValidateParams) -> list[Rule]:
    between, among = gxe.ExpectColumnValuesToBeBetween, gxe.ExpectColumnValuesToBeInSet
    minimum = dataset.min_per_class
    more_photos = (
        "upload more photos, settle conflicts with `pestline review`, merge it or make it inactive "
        "in taxonomy.csv, or lower `dataset.min_per_class`"
    )
    return [
        Rule(
            "No released class is missing",
            "classes",
            among(column="present", value_set=[True]),
            "A released class has no photos left",
            "in taxonomy.csv, make it a synonym of the class that replaces it, or make it inactive",
        ),
        Rule(
            f"Each released class has at least {minimum} photos",
            "classes",
            between(column="photos", min_value=minimum),
            "A released class has fallen under the minimum",
            more_photos,
        ),
        Rule(
            "The data set is not empty",
            "usable",
            gxe.ExpectTableRowCountToBeBetween(min_value=1),
            f"No class is ready, with {minimum} distinct photos that fill train, val and test",
            "upload more, check the source's `layout`, or lower `dataset.min_per_class` "
            "(`pestline status` has the counts)",
        ),
        Rule(
            "Each photo is included once",
            "photos",
            gxe.ExpectColumnValuesToBeUnique(column="id"),
            "A photo is included twice",
            _REBUILD,
        ),
        *(
            Rule(
                f"Each photo has the right {side}",
                "photos",
                between(
                    column=side,
                    min_value=ingest.size if ingest.resize == "pad" else 1,
                    max_value=ingest.size,
                ),
                f"A stored photo has the wrong {side}",
                "resize the store with `pestline run`",
            )
            for side in ("width", "height")
        ),
        Rule(
            "No group is in two splits",
            "groups",
            gxe.ExpectColumnValuesToBeUnique(column="group"),
            "A group is in two splits",
            _REBUILD,
        ),
        Rule(
            "Each new class is in every split",
            "classes",
            between(column="splits_if_new", min_value=len(SPLITS)),
            "A new class is not in every split",
            _REBUILD,
        ),
        Rule(
            "New files are as readable as usual",
            "arrivals",
            between(column="unreadable_rise", max_value=params.max_unreadable_rise),
            "Too many of the new files are unreadable",
            "have them sent again, or accept them with `pestline accept`",
        ),
        Rule(
            "No class waits for its minimum",
            "waiting",
            among(column="waits", value_set=[False]),
            "A class waits for more photos, and is not trained on",
            more_photos,
            blocks=dataset.below_minimum == "fail",
        ),
        Rule(
            "Each label and box could be understood",
            "unclear",
            between(column="files", max_value=0),
            "No label or box was taken from some folders, tables or annotations",
            "until that is settled, their photos wait",
            blocks=False,
            in_lines=True,
        ),
        Rule(
            "Each file could be fetched",
            "unfetched",
            between(column="files", max_value=0),
            "Some files could not be fetched",
            "each night tries them again",
            blocks=False,
            in_lines=True,
        ),
        Rule(
            "No group had to give up a split",
            "retired",
            between(column="photos", max_value=0),
            "Photos were retired, as another split may show their insects or their device",
            "nothing needs doing, and `pestline explain` shows each one's group",
            blocks=False,
        ),
        Rule(
            "An upgrade or an erasure has kept every class",
            "classes",
            among(column="let_go", value_set=[False]),
            "Since an upgrade or an erasure, a released class is too small, or read as no class",
            "upload more photos; if it is not read as a class, list it in taxonomy.csv",
            blocks=False,
        ),
        Rule(
            "No device has a wrong clock",
            "devices",
            between(column="wrong_clock", max_value=0),
            "A device has a wrong clock",
            "set it, as its photos have no date until then",
            blocks=False,
        ),
        Rule(
            "Each held-out device has sent photos",
            "held_out",
            among(column="is_known", value_set=[True]),
            "No photo is from a device in `dataset.test_devices`",
            "correct its name, which the report lists under Devices",
            blocks=False,
        ),
        Rule(
            "The classes' shares are steady",
            "shares",
            between(column="shift", max_value=params.max_class_shift),
            "A class's share of the data set has shifted sharply",
            "check that the new photos are labelled rightly",
            blocks=False,
        ),
    ]
