"""Which names of folders and cells are no class: they say how files are kept, or nothing."""

import re
from enum import Enum
from functools import lru_cache

from pipeline.dataset.taxonomy import Taxonomy, class_key, is_label


class Meaning(Enum):
    """Each value finishes the sentence "It reads as ..."."""

    CLASS = "a class"
    NO_LABEL = "having no label"
    SPLIT = "a split"
    HOLDER = "a folder of photos"  # Whatever is sorted below it is sorted as if it were not there.
    SERIES = "a date, a camera or a batch"
    VAGUE = "no identification"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SPLIT = re.compile(
    r"(?:seg)?(?:(train)(?:ing)?|(val|dev)(?:id|idation|idate)?|(test)(?:ing)?)"
    r"(?:set|data|dataset|images|imgs|split|\d+)?"
)
_HOLDERS = _words("""
    image images img imgs photo photos picture pictures pics jpg jpeg jpgs png jpegimages foto fotos
    bilder data dataset datasets file files media raw original originals export exports exported
    upload uploads download downloads label labels labelled labeled annotation annotations annotated
    obj sorted classes classification crop crops frames snapshots insects pests all my new folder of
    drive untitled default backup train val test aug augmented
""")
_SERIES = _words("""
    dcim camera cameras cam roll trap traps device dji rcnx fold phone drone flight site station
    plot field card sd batch run session survey surveys deployment day night week set part
    whatsapp screenshots
    january february march april may june july august september october november december
    jan feb mar apr jun jul aug sep sept oct nov dec spring summer autumn fall winter
""")
_ALWAYS_SERIES = _words("survey surveys batch session deployment fieldwork export")
_LAST_OF_A_HOLDER = _words("dataset export yolo coco voc")
_DATE = re.compile(
    r"(19|20)\d\d([-_. ]?\d\d?){0,5}Z?$|(19|20)\d\d[-_.]?\d\d[-_.]?\d\d(?!\d)"
    r"|\d\d?([-_.])\d\d?\4(19|20)?\d\d(?!\d)|\d\d[-_.](19|20)\d\d$|.*\D20\d\d-\d\d-\d\d"
)
_NUMBERED_PLACE = re.compile(r"(cam|camera|trap|site|station|plot)[-_ #]*\d", re.IGNORECASE)
_CAMERA_FOLDER = re.compile(r"[1-9]\d\d(?!\d{5})[A-Z\d_]{5}")  # 100CANON, 101_PANA
_VAGUE = _words("""
    insect insects insecta arthropod arthropoda hexapoda animal animalia object objects pest pests
    misc miscellaneous various mixed blank empty background nothing noinsect noanimal
    nocvresult unsure uncertain inbox incoming todo tosort tolabel toreview review temp tmp trash
    sp spp notsure toidentify tobeidentified
""")
_ANY_BOX = _words("""
    bug bugs creature creatures arthropods animals item thing target roi box bbox detection
    insekt insekten insecte insectes insecto insectos
""")
_UNNAMED = ("unknown", "unidentified", "undetermined")
_LIFE_STAGES = _words("adult adults larva larvae nymph nymphs egg eggs pupa pupae male female")


@lru_cache(maxsize=2**16)
def meaning(name: str) -> Meaning:
    """Of a folder. Mostly every word must fit: "June beetle" and "trap-jaw ant" are classes."""
    if not is_label(name):
        return Meaning.NO_LABEL
    if split_named(name):
        return Meaning.SPLIT
    # A letter alone numbers a thing, as in "site A" or "v2".
    words = [word for word in re.findall(r"[^\W\d_]+", name.casefold()) if len(word) > 1]
    if _DATE.match(name) or _CAMERA_FOLDER.fullmatch(name) or _NUMBERED_PLACE.match(name):
        return Meaning.SERIES
    if words and (_HOLDERS.issuperset(words) or words[-1] in _LAST_OF_A_HOLDER):
        return Meaning.HOLDER
    if _ALWAYS_SERIES.intersection(words) or (words and (_HOLDERS | _SERIES).issuperset(words)):
        return Meaning.SERIES
    return Meaning.VAGUE if is_vague(name) else Meaning.CLASS


def is_vague(name: str) -> bool:
    """It says that there is an insect, or none, but not which. So does a name with a `?`."""
    key = class_key(name)
    return key in _VAGUE or key.startswith(_UNNAMED) or "?" in name


def names_an_insect(label: str, taxonomy: Taxonomy) -> bool:
    """Of a box. Those who only count insects call every box by one word."""
    is_name = is_label(label) and not is_vague(label) and class_key(label) not in _ANY_BOX
    return is_name or bool(taxonomy.listed(label))


def is_life_stage(name: str) -> bool:
    return class_key(name) in _LIFE_STAGES


def split_named(name: str) -> str | None:
    named = _SPLIT.fullmatch(class_key(name))
    return ("train", "val", "test")[named.lastindex - 1] if named and named.lastindex else None
