"""Counts on time-lapses of real cards, and what a night's survey costs beside finding alone."""

import shutil
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.measuring import Cost, measure, new_workspace
from pestline.demo.insects import as_jpeg
from pipeline.photos.boxes import Box
from pipeline.sightings.individuals import Census
from pipeline.workspace.paths import Workspace
from testbed.time_lapse import Card, TimeLapse
from training.field.found import Finder
from training.field.insects import current_finder, load_finder
from training.finder.frames import validated_frames

_DUSK = datetime(2025, 6, 1, 19)
_NIGHT_FRAMES, _NIGHT_CARDS, _DAYS = 500, 2, 14
# Cards, frames for each, and the time between two.
_LAPSES = [(4, 8, timedelta(hours=12)), (3, 25, timedelta(minutes=10))]
_MOST_ERROR, _MOST_COST = 0.1, 1.3


def run(data: Path, scratch: Path) -> Iterator[Figure]:
    trained = {}
    for name, option, source in (
        ("cards", "--frames", "frames/cards"),
        ("whitefly", "--frames", "frames/whitefly"),
        ("model", "--ip102", "ip102-rice"),
    ):
        trained[name] = Workspace(new_workspace(scratch / name, option, data / source))
        measure(trained[name].root, "pestline", "run")
    yield from figures(trained["cards"], trained["whitefly"], trained["model"], scratch)


def figures(
    cards: Workspace, leaves: Workspace, model: Workspace, scratch: Path
) -> Iterator[Figure]:
    for trained, by_contrast in ((cards, False), (leaves, False), (cards, True)):
        left = _test_cards(trained)
        for count, frames, pause in _LAPSES:
            some, left = left[:count], left[count:]
            trap = _trap(scratch / "trap", None if by_contrast else trained, None)
            _survey(trap, TimeLapse(some, frames), pause, count * frames)
            work = f"`{trained.root.name}`{', by contrast' * by_contrast}: {count * frames} frames"
            yield _counted(f"{work} of {count} cards, {pause} apart", trap, some)

    some = _test_cards(cards)[-_NIGHT_CARDS:]
    trap = _trap(scratch / "trap", cards, None)
    _survey(trap, TimeLapse(some, _DAYS * 2 // _NIGHT_CARDS), timedelta(hours=12), 2)
    yield _counted(f"`cards`: {_NIGHT_CARDS} cards over {_DAYS} nights of 2 frames", trap, some)

    trap, lapse = _trap(trap.root, cards, model), TimeLapse(some, _NIGHT_FRAMES // _NIGHT_CARDS)
    surveying = _survey(trap, lapse, timedelta(minutes=1), _NIGHT_FRAMES)
    finder = current_finder(trap) or ""
    finding = measure(scratch, "pestline", "detect", trap.root / "frames", "--finder", finder)
    work = f"`cards`: a night of {_NIGHT_FRAMES} frames of {_NIGHT_CARDS} cards"
    yield _counted(work, trap, some)
    yield Figure(
        f"{work}: the stage, with a model naming each insect",
        f"{surveying}: {surveying.seconds / finding.seconds:.2f} times",
        f"`pestline detect` with no model: {finding}",
        f"{_MOST_COST} times",
        surveying.seconds <= _MOST_COST * finding.seconds,
    )


def _test_cards(workspace: Workspace) -> list[Card]:
    """The test frames of the commonest size, which neither finder nor tracker was tuned on."""
    cards = [
        Card(frame.place.load().content(), [Box.at(edges) for edges in frame.edges])
        for frame in validated_frames(workspace).test
    ]
    sizes = [card.picture.size for card in cards]
    return [card for card in cards if card.picture.size == max(sizes, key=sizes.count)]


def _trap(root: Path, finder: Workspace | None, model: Workspace | None) -> Workspace:
    shutil.rmtree(root, ignore_errors=True)
    trap = Workspace(new_workspace(root, "--frames", root / "frames"))
    if finder:
        shutil.copytree(finder.finder, trap.finder, dirs_exist_ok=True)
    if model:
        shutil.copytree(model.current, trap.current)
    return trap


def _survey(trap: Workspace, lapse: TimeLapse, pause: timedelta, frames_a_night: int) -> Cost:
    """Returns the cost of the last night's stage."""
    for number, frame in enumerate(lapse.frames(), 1):
        name = f"trap1-{_DUSK + number * pause:%Y%m%d%H%M%S}.jpg"
        trap.write(trap.root / "frames" / name, as_jpeg(frame))
        if number % frames_a_night == 0:
            measure(trap.root, "pestline", "run", "--until", "assemble")
            cost = measure(trap.root, "pestline", "stage", "survey")
    return cost


def _counted(work: str, trap: Workspace, cards: Sequence[Card]) -> Figure:
    finder: Finder = load_finder(current_finder(trap))
    seen = sum(len(finder.find(card.picture, finder.threshold).scores) for card in cards)
    census = Census.load(trap)
    counted, files = len(census.individuals), census.survey.files.index
    sightings = census.survey.sightings(files, ["photo", "is_faint"])
    added = sum((~rows.is_faint).sum() for rows in sightings)
    return Figure(
        work,
        f"{counted} individuals: {counted / seen - 1:+.1%}",
        f"The finder on each whole card: {seen}. Its frames added up: {added:,}",
        f"within {_MOST_ERROR:.0%}",
        abs(counted / seen - 1) <= _MOST_ERROR,
    )
