"""Photos, and frames of videos, with the box and the age of each face drawn in."""

import collections
import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

from odr_jax.constants import FACE, FACE_BOX, OLDEST_AGE
from odr_jax.data import Dataset
from odr_jax.errors import InputError
from odr_jax.evaluation.predictions import Predictions
from odr_jax.inputs import Input, subjects
from odr_jax.inputs.footage import Footage
from odr_jax.inputs.images import open_image
from odr_jax.inputs.modality import is_video
from odr_jax.storage import replacing, require_replaceable

_MARK = b"Drawn by odr-jax"  # the JPEG comment by which a later run knows what it may replace
_ANSWERED, _REFUSED = (0, 94, 184), (190, 30, 45)
_LONGEST_SIDE = (800, 2400)  # pixels: a small photo is enlarged so that the labels can be read


class Drawings:
    """A JPEG for each photo or video, under its own name. Several rows of one share a picture."""

    def __init__(self, folder: Path, dataset: Dataset) -> None:
        if folder.is_file():
            raise InputError(f"{folder} is a file. Name a folder for the drawings.")
        self._inputs = dataset.inputs.get(FACE, ())
        photos = enumerate(self._inputs)
        self._photos = {row: Path(os.path.abspath(x.source)) for row, x in photos if x}  # noqa: PTH100
        self._last_rows = {photo: row for row, photo in self._photos.items()}
        self._targets = _targets(folder, list(self._last_rows))
        for target in self._targets.values():
            require_replaceable(target, _is_ours, "a drawing from `odr predict`")
        self._waiting: dict[Path, list[Predictions]] = collections.defaultdict(list)

    def add(self, answers: Predictions) -> None:
        """In the dataset's order. A photo is written once its last row has come."""
        rows = np.asarray(answers.input_index)
        for row in filter(self._photos.__contains__, np.unique(rows).tolist()):
            self._waiting[photo := self._photos[row]].append(answers[rows == row])
            if row == self._last_rows[photo]:
                self._write(photo, Predictions.concatenate(self._waiting.pop(photo)))

    def _write(self, photo: Path, answers: Predictions) -> None:
        try:
            if is_video(photo):
                picture = annotated_frames(self._inputs[self._last_rows[photo]], answers)
            else:
                picture = annotated(open_image(photo), answers)
        except (InputError, MemoryError):  # its row says why
            return
        self._targets[photo].parent.mkdir(parents=True, exist_ok=True)
        with replacing(self._targets[photo]) as partial:
            picture.save(partial, quality=90, comment=_MARK)


def without_drawings(dataset: Dataset, folder: Path) -> Dataset:
    """An earlier command may have drawn into a folder that lies among the photos."""
    drawn = {path.resolve() for path in folder.rglob("*.jpg") if _is_ours(path)}
    if not drawn or FACE not in dataset.inputs:
        return dataset
    kept = [not x or x.source.resolve() not in drawn for x in dataset.inputs[FACE]]
    return dataset[np.flatnonzero(kept)] if any(kept) else dataset


def annotated(photo: Image.Image, answers: Predictions) -> Image.Image:
    """A copy with a label under each face, and none of the photo's metadata."""
    zoom = float(np.clip(max(photo.size), *_LONGEST_SIDE)) / max(photo.size)
    picture = photo.convert("RGB").resize([max(1, round(zoom * x)) for x in photo.size])
    picture.info, draw = {}, ImageDraw.Draw(picture)
    columns, extent = answers.columns(), np.array(picture.size)
    for row in reversed(range(len(answers))):  # so that the most prominent lies on top
        box = [columns.get(name, [None] * len(answers))[row] for name in FACE_BOX]
        left, top, width, height = (zoom * (x or 0) for x in box)
        colour = _ANSWERED if answers.answered[row] else _REFUSED
        size = float(np.clip(width / 5, max(extent) / 60, max(extent) / 30))
        if width:
            corners = (left, top, left + width, top + height)
            draw.rectangle(corners, outline=colour, width=round(size / 7))
        font = ImageFont.truetype(font_manager.findfont("DejaVu Sans"), size)
        text, margin = _label(answers[row]), size / 4
        label = np.array(draw.multiline_textbbox((0, 0), text, font)[2:]) + 2 * margin
        x, y = np.minimum([left, top + height], extent - label).clip(0).tolist()
        draw.rectangle((x, y, x + label[0], y + label[1]), colour)
        draw.multiline_text((x + margin, y + margin), text, "white", font)
    return picture


def annotated_frames(video: Input, answers: Predictions) -> Image.Image:
    """The frame that shows most of the answered people, beside any that the others need."""
    clip, columns = Footage.of(video), answers.columns()
    unplaced: dict[int, dict[int, dict]] = {}  # by row and frame, the person's box
    for row in range(len(answers)):
        box = {name: columns[name][row] if name in columns else None for name in FACE_BOX}
        if track := next((track for track in clip.tracks if track.box == box), None):
            seen = (*track.chosen, *track.sightings)
            unplaced[row] = {x.frame: subjects.box_columns(x.face.box, x.size) for x in seen}
        else:
            unplaced[row] = {clip.middle: box}
    shown = {}
    while unplaced:
        ((number, _),) = collections.Counter(n for x in unplaced.values() for n in x).most_common(1)
        boxes = {row: unplaced.pop(row)[number] for row in [*unplaced] if number in unplaced[row]}
        moved: Any = {n: np.array([box[n] for box in boxes.values()], float) for n in FACE_BOX}
        shown[number] = dataclasses.replace(answers[np.array(list(boxes))], **moved)
    panels = [annotated(frame, shown[number]) for number, frame in clip.frames(shown)]
    lefts = np.cumsum([0, *(panel.width for panel in panels)]).tolist()
    picture = Image.new("RGB", (lefts.pop(), max(panel.height for panel in panels)))
    for panel, left in zip(panels, lefts, strict=True):
        picture.paste(panel, (left, 0))
    return picture


def _label(answer: Predictions) -> str:
    if not answer.answered[0]:
        return "no age"
    if answer.age_low is None or answer.age_high is None or not answer.has_range[0]:
        return f"{answer.age[0]:.0f}"
    low, high = answer.age_low[0], answer.age_high[0]
    return f"{answer.age[0]:.0f} ({low:.0f}{'+' if high == OLDEST_AGE else f'–{high:.0f}'})"


def _targets(folder: Path, photos: list[Path]) -> dict[Path, Path]:
    """They keep the folders in which they differ, and their suffix if that alone does."""
    root = Path(os.path.commonpath([photo.parent for photo in photos] or [folder]))
    stems = collections.Counter(str(photo.with_suffix("")).casefold() for photo in photos)

    def name(photo: Path) -> str:
        return photo.stem if stems[str(photo.with_suffix("")).casefold()] == 1 else photo.name

    return {x: folder / x.parent.relative_to(root) / f"{name(x)}.jpg" for x in photos}


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        return _MARK in file.read(256)
