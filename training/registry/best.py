"""`models/current/best.json`: what the best model so far said of its validation photos.

That is all that a comparison needs, so no earlier model is ever fetched or run.
"""

from typing import Self

import pandas as pd

from pipeline.dataset.taxonomy import Taxonomy
from pipeline.formats.json_file import JsonFile
from training.registry.contest import Best
from training.scoring.scores import Guesses, todays_names

_ID = 16  # Of a photo's id, the characters that are kept.


class BestAnswers(JsonFile):
    model: str
    classes: list[str]
    answers: dict[str, int]  # By photo, the place of its class.

    @classmethod
    def of(cls, model: str, val: pd.DataFrame, guesses: Guesses) -> Self:
        places = guesses.probabilities.argmax(axis=1).tolist()
        answers = dict(zip(val.id.str[:_ID], places, strict=True))
        return cls(model=model, classes=guesses.classes, answers=answers)

    def today(self, name: str, val: pd.DataFrame, taxonomy: Taxonomy) -> Best:
        classes = todays_names(self.classes, taxonomy, val.label.unique())
        answers = {photo: classes[place] for photo, place in self.answers.items()}
        return Best(name, classes, val.id.str[:_ID].map(answers))
