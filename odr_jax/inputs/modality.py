"""One input of one sample, and the interface that hides what kind of input it is."""

import abc
import dataclasses
import hashlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from PIL.Image import Image

from odr_jax import registry
from odr_jax.inputs.folders import suffix_of
from odr_jax.storage import DIGEST_LENGTH, file_digest

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".webm", ".mkv", ".avi", ".3gp")

Source = Any
"""A path, content in memory, or a function that fetches the content when it is needed.

One that is costly to fetch has a `digest` of its own.
"""


@dataclasses.dataclass(eq=False, slots=True)
class Input:
    source: Source
    hints: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """Where in it the person is: a face's box or file of landmarks, or a recording's channel."""
    _known: dict[Hashable, Any] | None = dataclasses.field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.source, str):
            self.source = Path(self.source).expanduser()

    def remember[Value](self, key: Hashable, find: Callable[[], Value]) -> Value:
        """What `find` gave when this was first asked, unless a file has been changed since."""
        stamp = [_stamp(x) for x in (self.source, *self.hints.values()) if isinstance(x, Path)]
        if self._known is None or self._known["stamp"] != stamp:
            self._known = {"stamp": stamp}
        if key not in (known := self._known):
            known[key] = find()
        return known[key]

    @property
    def digest(self) -> str:
        """A hash of the content, and of which person in it is meant. Empty if it is unreadable."""
        content = self.remember("digest", lambda: _digest(self.source))
        choices = (f":{hint}" for hint in self.hints.values() if not isinstance(hint, Path))
        return content and "".join([content, *choices])

    def is_whole_of(self, other: "Input") -> bool:
        """Whether it is all of the file that the other comes from, as a video's sound is."""
        paths = isinstance(self.source, Path) and isinstance(other.source, Path)
        return paths and self.source == other.source and not self.hints

    @property
    def hint_digests(self) -> dict[str, str]:
        """Of the hints that are files."""
        files = {name: hint for name, hint in self.hints.items() if isinstance(hint, Path)}
        return self.remember("hints", lambda: {n: file_digest(file) for n, file in files.items()})


Findings = Mapping[str, Any]
"""What was noticed of an input as it was read, in values that JSON can hold."""

CROWDED = "crowded"
"""The finding that a file has several people, so that its other inputs may be anyone's."""


class Signal(NamedTuple):
    values: Any
    """An array of the modality's shape, or whatever its encoders take."""
    findings: Findings = MappingProxyType({})
    location: Any = ()
    """The measurements of the input that `Modality.placement` takes. No fit changes them."""
    more: Sequence[Any] = ()
    """Further values of the same person, such as a video's other frames, for an encoder."""


class Doubt(NamedTuple):
    """Why an input should get no age. `predict` refuses it; labelled data keeps and counts it."""

    kind: str
    """The name of that count."""
    cause: str
    refused: bool = True
    """False if the training inputs may have been no better, so that it is only noted."""


@dataclasses.dataclass(frozen=True)
class Modality(abc.ABC):
    """A kind of input. The class finds inputs; an instance reads them as one model wants them.

    Its fields are saved with the model, as JSON.
    """

    name: ClassVar[str]
    forms: ClassVar[str]
    """What stands for one input in Python, in words."""
    fit_for_use: ClassVar[str] = "is whole and upright"
    """What to check of an input that is unlike the training data."""
    has_variants: ClassVar[bool] = False
    reported: ClassVar[Sequence[str]] = ()
    """The findings that are columns of `Predictions`."""

    @staticmethod
    def named(name: str) -> "type[Modality]":
        return registry.resolve(registry.MODALITIES[name].place)

    @classmethod
    def of(cls, **settings: Any) -> Self:
        """From those of the settings that this modality has."""
        own = {field.name for field in dataclasses.fields(cls)}
        return cls(**{name: value for name, value in settings.items() if name in own})

    # Finding inputs. `column` is the name under which the user gave them, if any.

    @classmethod
    @abc.abstractmethod
    def accepts(cls, value: Any, column: str | None = None) -> bool:
        """Whether a file's name, or a Python value, is that of one such input."""

    @classmethod
    def recognises(cls, value: Any) -> bool:
        """By content, where several of a model's modalities accept a value."""
        return True

    @classmethod
    def from_value(cls, value: Any, column: str | None = None) -> Input:
        return Input(value)

    @classmethod
    def from_folder(cls, folder: Path, names: Sequence[str]) -> Input | None:
        """The one input that a folder's files make together, if they do."""
        return None

    @classmethod
    def read_hints(cls, cells: Mapping[str, str], locate: Callable[[str], Path]) -> dict[str, Any]:
        """From the filled cells of its hint columns. `locate` finds a file that a cell names."""
        return {column: locate(cell) for column, cell in cells.items()}

    # Reading them.

    @classmethod
    @abc.abstractmethod
    def check(cls, given: Input) -> None:
        """Raises an `InputError` if its files cannot be read. It does as little as that takes."""

    @abc.abstractmethod
    def load(self, given: Input) -> Signal:
        """Raises an `InputError` if it is unreadable. If nobody is found, it is the whole input."""

    def cost(self, given: Input) -> float:
        """Roughly the work of `load`, where decoding a small picture is 1."""
        return 1

    def doubt(self, findings: Findings) -> Doubt | None:
        return None

    def people(self, given: Input) -> list[Input]:
        """An input for each person in it, the most prominent first. At least the input itself."""
        return [given]

    def is_crowded(self, given: Input) -> bool:
        """What `load` would find as `CROWDED`."""
        return False

    def views(self, values: Any) -> list[Any]:
        """The forms of a signal whose features are averaged."""
        return [values]

    def variant(self, values: Any, random: np.random.Generator) -> Any:
        """The signal as another capture might give it, which should get the same answer."""
        raise NotImplementedError

    @property
    def shape(self) -> tuple[int, ...] | None:
        """Of a signal, if all have the same."""
        return None

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float32)

    # Learning how the training inputs are framed, so that others can be framed to match.

    def inspect(self, given: Input) -> Any:
        """What `fit` needs to know of one input. Raises an `InputError` if it is unreadable."""
        return None

    def fit(self, inspected: Sequence[Any]) -> Self:
        return self

    @property
    def unframed(self) -> Self:
        """As it was before `fit`."""
        return self

    def placement(self, given: Input, location: np.ndarray) -> Hashable:
        """All that the learnt framing does to an input. None if it is left as it is."""
        return None


def is_video(source: Source) -> bool:
    """By its name. Such a file may yet hold only sound."""
    return isinstance(source, Path) and suffix_of(source) in VIDEO_SUFFIXES


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns


def _digest(source: Source) -> str:
    if isinstance(source, Path):
        return file_digest(source)
    if hasattr(source, "digest"):
        return source.digest
    values = np.asarray(source() if callable(source) else source)
    content = f"{values.shape}{values.dtype}".encode() + values.tobytes()
    if isinstance(source, Image):
        content += f"{source.mode}{source.getpalette()}{source.info}".encode()
    return hashlib.sha256(content).hexdigest()[:DIGEST_LENGTH]
