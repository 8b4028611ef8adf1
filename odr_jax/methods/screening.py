"""Which inputs a model should not answer from, and why."""

import collections
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from odr_jax.constants import FACE, OLDEST_AGE, SPEECH, THRESHOLD, UNLIKE
from odr_jax.data import Dataset, Examples
from odr_jax.evaluation.predictions import Predictions
from odr_jax.inputs import Modality, Preprocessor
from odr_jax.inputs.modality import CROWDED, Doubt
from odr_jax.methods.novelty import Novelty
from odr_jax.scores import Scores

_UNREADABLE = "unreadable"
_UNATTRIBUTED = Doubt(
    "voices_unattributed",
    "the video seems to show several people, so the voice is attributed to none of them. To use "
    "it, give one person's face and speech as files of their own.",
)
_TEENS = 13, 19
_NARRATED = (
    "its speech was left out: the voice and the face differ in gender, or one is a child's, so "
    "someone else may be talking."
)
_GENERATION = 10  # years between two answers, on either side of adulthood


class Screened(NamedTuple):
    dataset: Dataset
    """Without the inputs that are not to be used."""
    problem: np.ndarray
    doubt: np.ndarray
    """The columns of `Predictions`."""


def screen(
    examples: Examples, preprocessor: Preprocessor, novelty: Mapping[str, Novelty], strict: bool
) -> Screened:
    """When `strict`, an input that is unreadable or in doubt is left out.

    Otherwise one in doubt is used and named, and an unreadable one costs its row the answer.
    """
    dataset, modalities = examples.dataset.only(preprocessor.modalities), preprocessor.modalities
    lack = f"it has no {' or '.join(modalities)}, which the model needs."
    problems = [[] if given else [lack] for given in dataset.has(*modalities)]
    kinds = [""] * len(dataset)
    found = doubts(examples, preprocessor, novelty)
    for name, by_row in found.items():
        lost = [r for r, x in by_row.items() if x.kind == _UNREADABLE or (strict and x.refused)]
        for modality in [name] if strict else modalities:
            dataset = dataset.without(modality, lost)
    answerable = dataset.has(*modalities)
    for name, by_row in found.items():
        prefix = f"its {name} was left out: " if strict else f"predict refuses its {name}: "
        for row, (kind, cause, refused) in by_row.items():
            if kind == _UNATTRIBUTED.kind and problems[row] and not answerable[row]:
                continue  # the face's own refusal has said it
            problems[row].append(prefix * (refused and bool(answerable[row])) + cause)
            if refused and kinds[row] in ("", UNLIKE):
                kinds[row] = kind
    texts = [" ".join(dict.fromkeys(causes)).strip() for causes in problems]
    return Screened(dataset, np.array(texts, str), np.array(kinds, str))


def doubts(
    examples: Examples, preprocessor: Preprocessor, novelty: Mapping[str, Novelty]
) -> dict[str, dict[int, Doubt]]:
    """By modality and row, the first reason not to trust an input."""
    found: dict[str, dict[int, Doubt]] = {name: {} for name in preprocessor.modalities}
    for name, pipeline in preprocessor.pipelines.items():
        modality, own = pipeline.modality, found[pipeline.modality.name]
        rows = [row for row, x in enumerate(examples.findings[name]) if x is not None]
        far = np.zeros(len(rows))
        if rows and name in novelty:
            far = novelty[name](pipeline.unflattened(examples.arrays[name][rows]))
        for place, row in enumerate(rows):
            seen = examples.findings[name][row]
            doubt = Doubt(_UNREADABLE, seen) if isinstance(seen, str) else modality.doubt(seen)
            if far[place] > 1 and not (doubt and doubt.refused):
                doubt = _unlike(modality, far[place])
            if doubt and not (row in own and own[row].refused):
                own[row] = doubt
    for name, row in _unattributed(examples, preprocessor):
        earlier = found[name].get(row)
        if not (earlier and earlier.refused and earlier.kind != UNLIKE):
            found[name][row] = _UNATTRIBUTED
    return found


def without_narrators(screened: Screened, alone: Callable[[str, np.ndarray], Scores]) -> Screened:
    """Leaves out a video's voice where it contradicts the face, as when a parent films a child.

    `alone` scores some rows from one modality.
    """
    dataset, problem, doubt = screened
    pairs = zip(*(dataset.inputs.get(name, ()) for name in (FACE, SPEECH)), strict=False)
    rows = np.flatnonzero(
        [bool(face and voice and voice.is_whole_of(face)) for face, voice in pairs]
    )
    if not len(rows):
        return screened
    face, voice = alone(FACE, rows), alone(SPEECH, rows)
    younger, older = np.sort([face.age, voice.age], axis=0)
    apart = (younger < THRESHOLD) & (older >= np.maximum(THRESHOLD, younger + _GENERATION))
    if face.male is not None and voice.male is not None:
        apart |= (voice.age >= THRESHOLD) & (face.male * voice.male < 0)
    narrated = np.isin(np.arange(len(dataset)), rows[apart])
    problem = np.strings.strip(np.where(narrated, problem + " " + _NARRATED, problem))
    return Screened(dataset.without(SPEECH, rows[apart].tolist()), problem, doubt)


def count_doubts(examples: Examples, preprocessor: Preprocessor) -> dict[str, int]:
    """How many inputs have each kind of fault that shows without a fitted model."""
    found = doubts(examples, preprocessor, {}).values()
    return collections.Counter(doubt.kind for by_row in found for doubt in by_row.values())


def unlearnt_ages(answers: Predictions, learnt: Sequence[float] | None) -> np.ndarray:
    """By row, a caution if its range rules out children, or adults, of whom the model saw none.

    They need not look like its youngest or oldest, so an open end does not catch them all.
    """
    if not learnt or answers.age_low is None or answers.age_high is None:
        return np.full(len(answers), "")
    youngest, oldest = learnt
    caution = f"the range holds only for ages {youngest:g} to {oldest:g}: the model learnt from no"
    unseen = {
        f"{caution} child.": (youngest >= _TEENS[0]) & (answers.age_low > 0),
        f"{caution} adult.": (oldest <= _TEENS[1]) & (answers.age_high < OLDEST_AGE),
    }
    return np.select(list(unseen.values()), list(unseen), "")


def _unattributed(examples: Examples, preprocessor: Preprocessor) -> Iterator[tuple[str, int]]:
    """The modality and row of each input from a file in which another found several people."""
    inputs = examples.dataset.only(preprocessor.modalities).inputs
    for name, pipeline in preprocessor.pipelines.items():
        own = pipeline.modality.name
        for row, seen in enumerate(examples.findings[name]):
            if isinstance(seen, Mapping) and seen.get(CROWDED):
                for other in inputs.keys() - {own}:
                    if (given := inputs[other][row]) and given.is_whole_of(inputs[own][row]):
                        yield other, row


def _unlike(modality: Modality, distance: float) -> Doubt:
    return Doubt(
        UNLIKE,
        f"the {modality.name} is unlike the training data, at {distance:.2f} times the greatest "
        f"distance allowed. Check that it {modality.fit_for_use}, or train on inputs like it.",
    )
