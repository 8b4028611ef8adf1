"""Fits and calibrates the `ready` model, and writes it into the package.

    ODR_DATA=DATA python -m tools.fit_ready [--out=FOLDER]

DATA holds `fairface`, `common_voice` and `speechocean762`, whose terms allow it. No other data is
read. It prints the errors on people, and on languages, that were left out in turn.
"""

import argparse
import os
from pathlib import Path

import numpy as np

from odr_jax import data
from odr_jax.cli.process import tune_process
from odr_jax.constants import FACE, SPEECH
from odr_jax.data import Dataset, Examples
from odr_jax.experiments import split_file
from odr_jax.inputs import Input, Preprocessor
from odr_jax.methods import novelty, saving
from odr_jax.methods.model import Card, Model
from odr_jax.methods.ridge import prompts
from odr_jax.methods.ridge.fit import Solution, candidate, solve
from odr_jax.methods.ridge.spec import RidgeSpec
from odr_jax.ordinal import RankScale
from tools.voice_copies import KINDS, Copy

COVERAGE = 0.9
SHARPER = 2.0  # than a ridge's prompts: the labels are wide groups, and the head blurs them
GAINS = [1.0]  # stretching the scores also stretches the shift to another corpus
CAUTION = 0.1  # off a voice's scores for being an adult, or one child in six would pass for one
MOST_A_DECADE = 220  # clips of Common Voice, half of whose speakers are in their twenties
TELEPHONE = 3400.0  # Hz: the model has learnt from sound that reaches no higher
ADULT, OLD = 18, 50
COPIES = {"child": 2, "adult": 1, "old": 3}  # of a clip; they also give the rare ages weight


def voices(root: Path) -> Dataset:
    """A language counts as one person, so that what is left out is as new as another corpus.

    A sample's origin names its corpus and its kind of copy, for `report`.
    """
    random, public = np.random.default_rng(0), data.load(root / "common_voice")
    decades = [np.flatnonzero(public.ages == age) for age in np.unique(public.ages)]
    kept = public[np.sort(np.concatenate([random.permutation(x)[:MOST_A_DECADE] for x in decades]))]
    clips = [x._replace(subject=x.columns["locale"], origin="common_voice") for x in kept]
    clips += [x._replace(origin="speechocean762") for x in data.load(root / "speechocean762/train")]
    copies = []
    for clip in clips:
        age, first = clip.age_bounds[0], random.integers(len(KINDS))
        count = COPIES["child" if clip.age_bounds[1] < ADULT else "old" if age >= OLD else "adult"]
        for number in range(first, first + count):
            copy = Copy(clip.inputs[SPEECH], int(number))
            origin = f"{clip.origin}, {copy.kind}"
            copies.append(clip._replace(inputs={SPEECH: Input(copy)}, origin=origin))
    return Dataset.from_samples(clips + copies)


def pairs(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """For each voice, a face of its gender and age group. None of the corpora has both."""
    random, found = np.random.default_rng(0), []
    lows, highs = dataset.closed_bounds.T
    for row in np.flatnonzero(dataset.has(SPEECH)):
        alike = (lows <= lows[row]) & (highs[row] <= highs) & (dataset.males == dataset.males[row])
        if len(faces := np.flatnonzero(alike & dataset.has(FACE))):
            found.append((random.choice(faces), row))
    return tuple(np.transpose(found))


def report(dataset: Dataset, ages: np.ndarray, males: np.ndarray) -> None:
    for source in sorted(set(dataset.origins)):
        own = dataset.origins == source
        truth, misses = dataset.ages[own], (ages - dataset.ages)[own]
        adults = own & (dataset.closed_bounds[:, 0] >= ADULT) & ~np.isnan(dataset.males)
        children = own & (dataset.closed_bounds[:, 1] < ADULT)
        print(
            f"{source}: {own.sum():,} samples, {abs(misses).mean():.2f} years from the label's "
            f"middle (the median: {abs(truth - np.median(truth)).mean():.2f}), "
            f"bias {misses.mean():+.1f}, adults' gender "
            f"{np.mean((males > 0)[adults] == dataset.males[adults]):.1%}, children under 18: "
            f"{np.sum(ages[children] < ADULT)} of {children.sum()}"
        )


def fit(dataset: Dataset) -> Model:
    settings = {"trim": True, "bandwidth": TELEPHONE, "narrowest": TELEPHONE}
    preprocessor = Preprocessor.for_vectors(["siglip", "whisper"], **settings)
    preprocessor = preprocessor.fit(dataset.only([FACE]).inputs)
    examples, scale = Examples.of(dataset, preprocessor), RankScale.from_ages(dataset.closed_bounds)
    faces, spoken = (np.flatnonzero(dataset.has(name)) for name in (FACE, SPEECH))
    start = SHARPER * prompts.of(preprocessor.pipelines["siglip"])
    face = solve(examples, "siglip", faces, scale, start)
    voice = _cautious(solve(examples, "whisper", spoken, scale), scale)

    face_rows, voice_rows = pairs(dataset)
    both = {"siglip": face.left_out[face_rows], "whisper": voice.left_out[voice_rows]}
    held_apart = {
        FACE: ({"siglip": face.left_out[faces]}, dataset[faces]),
        SPEECH: ({"whisper": voice.left_out[spoken]}, dataset[spoken]),
        f"{FACE}+{SPEECH}": (both, dataset[voice_rows]),
    }
    found = {name: candidate(*x, scale, COVERAGE, GAINS) for name, x in held_apart.items()}
    for name, (outputs, labelled) in held_apart.items():
        print(f"{name}: shares {found[name].blend.age}, gain {found[name].blend.gain}")
        report(labelled, *found[name].blend(outputs, scale)[:2])

    usual = novelty.fit(preprocessor, examples, np.arange(len(dataset)))
    for pipeline in preprocessor.pipelines.values():
        pipeline.encoder.params = None  # they are fetched when they are first used
    return Model(
        "ridge",
        RidgeSpec(scale, {name: x.blend for name, x in found.items()}),
        preprocessor,
        {"params": {"siglip": _halved(face), "whisper": _halved(voice)}},
        {name: x.calibration for name, x in found.items()},
        Card(median_age=float(np.median(dataset.ages)), learnt_ages=scale.ranks[[0, -1]].tolist()),
        usual,
    )


def _cautious(solution: Solution, scale: RankScale) -> Solution:
    shift = np.append(CAUTION * (scale.thresholds < ADULT), 0)
    params = solution.params | {"bias": solution.params["bias"] - shift}
    return solution._replace(params=params, left_out=solution.left_out - shift)


def _halved(solution: Solution) -> dict[str, np.ndarray]:
    return {name: values.astype(np.float16) for name, values in solution.params.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=saving.READY_FOLDER)
    out, root = parser.parse_args().out, Path(os.environ["ODR_DATA"])
    tune_process()
    faces = [x._replace(origin="fairface") for x in data.load(root / "fairface")]
    dataset = Dataset.from_samples(faces) + voices(root)
    saving.save(fit(dataset), out)
    originals = [x for x in dataset if isinstance(next(iter(x.inputs.values())).source, Path)]
    split_file.write_digests(out, Dataset.from_samples(originals))


if __name__ == "__main__":
    main()
