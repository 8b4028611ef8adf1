"""The people in a video: sought once for all of a model's pipelines, and cut from its frames."""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from PIL import Image

from odr_jax.constants import FACE_BOX
from odr_jax.errors import InputError
from odr_jax.features import faces
from odr_jax.features.alignment import Eyes
from odr_jax.features.faces import Box
from odr_jax.features.sharpness import sharpness
from odr_jax.inputs import subjects, tracking
from odr_jax.inputs.modality import Input
from odr_jax.inputs.pipeline import ENCODED_AT_ONCE
from odr_jax.inputs.tracking import Sighting, Track
from odr_jax.inputs.video import sample_frames
from odr_jax.parallel import usable_cores

REACH = 2.75  # of a cutout from between the eyes, in distances between them
EYE_PIXELS = 96  # between the eyes of a cutout, at most

_FOOTAGE, _PERSON = "footage", "person"


class Cutout(NamedTuple):
    """The part of a frame around a face. It takes under 1 MB, however large the frame is."""

    pixels: np.ndarray
    region: Box

    @classmethod
    def of(cls, frame: Image.Image, seen: Sighting) -> Self:
        distance, middle = subjects.eye_pixels(seen.face), np.mean(seen.face.eyes, axis=0)
        corners = np.array([middle - REACH * distance, middle + REACH * distance + 1])
        start, stop = corners.clip(0, [frame.size]).astype(int)
        size = np.ceil((stop - start) * min(1, EYE_PIXELS / distance)).astype(int)
        part = frame.resize(tuple(size), Image.Resampling.LANCZOS, (*start, *stop))
        return cls(np.asarray(part), Box(*start, *(stop - start)))

    def place(self, eyes: Eyes) -> Eyes:
        """Where those of the frame are in it."""
        zoom = np.divide(self.pixels.shape[1::-1], self.region[2:])
        return Eyes(*map(tuple, ((np.add(eyes, 0.5) - self.region[:2]) * zoom - 0.5).tolist()))


@dataclasses.dataclass(frozen=True, eq=False)
class Footage:
    """What was seen in a video. It holds no pixels, so every row of a manifest can keep its own."""

    path: Path
    sizes: Sequence[tuple[int, int]]
    """Of the sampled frames."""
    tracks: Sequence[Track]
    """The most prominent first."""

    @classmethod
    def of(cls, given: Input) -> "Footage":
        return given.remember(_FOOTAGE, lambda: cls._search(given.source))

    @property
    def rivals(self) -> int:
        """How many people might be meant, or be heard, beside the most prominent."""
        return tracking.count_rivals(self.tracks[0], self.tracks[1:]) if self.tracks else 0

    @property
    def middle(self) -> int:
        return len(self.sizes) // 2

    def people(self) -> list[Input]:
        """An input for each, which shares this search."""
        people = [Input(self.path, track.box) for track in self.tracks]
        for person, track in zip(people, self.tracks, strict=True):
            person.remember(_FOOTAGE, lambda: self)
            person.remember(_PERSON, functools.partial(list, [track]))
        return people

    def in_box(self, box: Box) -> list[Track]:
        """Whoever it may mean, the likeliest first. An answer's own box means that person."""
        if exact := [track for track in self.tracks if tuple(track.box.values()) == box]:
            return exact

        def overlap(track: Track) -> float:
            boxes = (x.face.box for x in track.sightings)
            return sum(x.overlap(box) for x in boxes if subjects.is_in(x, box))

        found = sorted(filter(overlap, self.tracks), key=overlap, reverse=True)
        return [track for track in found if overlap(track) >= subjects.RIVAL * overlap(found[0])]

    def frames(self, numbers: Collection[int]) -> Iterator[tuple[int, Image.Image]]:
        """Those of the sampled frames, in the video's order. They are decoded again."""
        with contextlib.closing(sample_frames(self.path)) as frames:
            wanted = ((number, x) for number, x in enumerate(frames) if number in numbers)
            yield from itertools.islice(wanted, len(numbers))

    def cutouts(self, track: Track) -> list[Cutout]:
        """Of its chosen sightings."""
        kept = _kept_cutouts(self)
        if missing := {x.frame: x for x in track.chosen if x not in kept}:
            kept |= {missing[n]: Cutout.of(frame, missing[n]) for n, frame in self.frames(missing)}
        return [kept[x] for x in track.chosen]

    @classmethod
    def _search(cls, path: Path) -> Self:
        sizes, looks, cutouts = [], [], {}
        for number, frame in enumerate(sample_frames(path)):
            sizes.append(frame.size)
            for face in faces.detect(frame):
                with contextlib.suppress(InputError):  # its eyes lie on the frame's very edge
                    seen = Sighting(number, frame.size, face, sharpness(frame, face.eyes))
                    looks.append(tracking.appearance(frame, face.eyes))
                    cutouts[seen] = Cutout.of(frame, seen)
        footage = cls(path, sizes, tracking.follow(list(cutouts), looks))
        _kept_cutouts(footage).update((x, cutouts[x]) for t in footage.tracks for x in t.chosen)
        return footage


class Meant(NamedTuple):
    """As `subjects.Subject` is for a photo."""

    track: Track | None
    rivals: int = 0
    others: int = 0


def meant_by(given: Input) -> Meant:
    """The person whom a box picks, or else the most prominent."""
    require_no_landmarks(given)
    footage = Footage.of(given)
    if not (box := subjects.box_of(given)):
        return Meant(next(iter(footage.tracks), None), footage.rivals, len(footage.tracks[1:]))
    subjects.require_inside(box, footage.sizes[footage.middle], "video")
    found = given.remember(_PERSON, lambda: footage.in_box(box))
    return Meant(next(iter(found), None), len(found[1:]))


def require_no_landmarks(given: Input) -> None:
    if subjects.LANDMARKS in given.hints:
        cure = f"Leave the cell empty; {', '.join(FACE_BOX)} pick a person."
        raise InputError(f"landmarks mark a photo, and {given.source} is a video. {cure}")


@functools.lru_cache(maxsize=ENCODED_AT_ONCE * usable_cores())
def _kept_cutouts(footage: Footage) -> dict[Sighting, Cutout]:
    """To be filled. Only as many videos keep theirs as are prepared at one time."""
    return {}
