"""Which faces in a video's frames are one person, and which frames show each person best.

Nothing here depends on a model, so all pipelines and all folds take the same frames.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageEnhance

from odr_jax.features.alignment import Eyes, align
from odr_jax.features.faces import Detection
from odr_jax.inputs import subjects

AVERAGED = 5  # frames

# Cosines of `appearance`. Frames of a seated talker have about 0.93 or more. Two people have a
# median of 0.66 in the same studio, and nearly always under 0.8 elsewhere.
_ALIKE_IN_PLACE, _ALIKE_ANYWHERE = 0.87, 0.92
_IN_PLACE = 0.2  # overlap
_HEAD, _HEAD_FRAMING, _BANDS = (32, 52), (0.48, 0.1), 4
_LEVELS = np.linspace(16, 240, 8), np.linspace(80, 176, 9), np.linspace(88, 184, 9)  # Y, Cb, Cr
_EXPOSURE = 120  # the mean grey level that frames are brought to
_GOOD = 0.75  # of the best frame's quality


class Sighting(NamedTuple):
    """A face in one of the sampled frames."""

    frame: int
    size: tuple[int, int]
    """The frame's."""
    face: Detection
    sharpness: float

    @property
    def quality(self) -> float:
        return self.sharpness * self.face.score

    @property
    def is_clear(self) -> bool:
        large = subjects.eye_pixels(self.face) >= subjects.SMALLEST
        return large and self.sharpness >= subjects.BLURRED


class Track(NamedTuple):
    """One person."""

    sightings: tuple[Sighting, ...]
    chosen: tuple[Sighting, ...]
    """Those to answer from: the best, and then good ones that are spread over the clip."""
    prominence: float
    """Over the frames that show them, the median of what it would be in a photo."""

    @classmethod
    def of(cls, sightings: Sequence[Sighting]) -> Self:
        clear = [x for x in sightings if x.is_clear] or sightings
        best = max(clear, key=lambda x: x.quality)
        good = [x for x in clear if x is not best and x.quality >= _GOOD * best.quality]
        places = np.linspace(0, len(good) - 1, min(len(good), AVERAGED - 1)).round().astype(int)
        prominence = np.median([subjects.prominence(x.face.box, x.size) for x in sightings])
        return cls(tuple(sightings), (best, *(good[n] for n in places)), float(prominence))

    @property
    def box(self) -> dict[str, int]:
        """The columns that its answer has."""
        return subjects.box_columns(self.chosen[0].face.box, self.chosen[0].size)


def count_rivals(subject: Track, others: Sequence[Track]) -> int:
    """An odd frame may show a passer-by, or the subject looking away. Many are a montage."""
    frames = [
        len(x.sightings) for x in others if x.prominence >= subjects.RIVAL * subject.prominence
    ]
    odd = frames.count(1)
    return len(frames) - odd * (odd < subjects.RIVAL * len(subject.sightings))


def appearance(frame: Image.Image, eyes: Eyes) -> Float[np.ndarray, " bins"]:
    """The colours of four bands of a head, from hair to chin, which its pose changes little.

    It is the root of their histogram, so the product of two is Bhattacharyya's coefficient.
    The whole frame's level is taken out, which undoes a change of exposure and keeps a skin's tone.
    """
    level = np.asarray(frame.resize(_HEAD, Image.Resampling.NEAREST).convert("L")).mean()
    exposed = ImageEnhance.Brightness(align(frame, eyes, _HEAD, _HEAD_FRAMING)).enhance(
        _EXPOSURE / max(level, 1)
    )
    head = np.asarray(exposed.convert("YCbCr"), np.float32)
    shares = []
    for plane, levels in zip(head.reshape(_BANDS, -1, 3).transpose(2, 0, 1), _LEVELS, strict=True):
        off = abs(plane.clip(levels[0], levels[-1])[..., None] - levels) / (levels[1] - levels[0])
        shares.append(np.maximum(1 - off, 0))
    counts = np.einsum("bni,bnj,bnk->bijk", *shares).ravel()
    return np.sqrt(counts / counts.sum())


def follow(sightings: Sequence[Sighting], looks: Sequence[np.ndarray]) -> list[Track]:
    """The most prominent over the whole clip first. `looks` has the `appearance` of each face.

    The surest pairs are joined first, and two faces of one frame never are.
    """
    if not sightings:
        return []
    alike, pairs = np.array(looks) @ np.array(looks).T, []
    for a, b in np.argwhere(np.triu(alike >= _ALIKE_IN_PLACE, 1)).tolist():
        overlap = sightings[a].face.box.overlap(sightings[b].face.box)
        if overlap >= _IN_PLACE or alike[a, b] >= _ALIKE_ANYWHERE:
            pairs.append((alike[a, b] + (1 - _ALIKE_IN_PLACE) * overlap, a, b))
    frames, people = np.array([x.frame for x in sightings]), np.arange(len(sightings))
    for _, a, b in sorted(pairs, reverse=True):
        if set(frames[people == people[a]]).isdisjoint(frames[people == people[b]]):
            people[people == people[b]] = people[a]
    rows = (np.flatnonzero(people == person) for person in np.unique(people))
    tracks = [Track.of([sightings[row] for row in own]) for own in rows]
    return sorted(tracks, key=lambda track: -track.prominence * len(track.sightings))
