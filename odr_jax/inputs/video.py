"""A few upright frames from all through a video, in a time that does not grow with its length."""

import contextlib
import itertools
import math
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.stream import Disposition
from PIL import Image

from odr_jax.constants import FACE, SPEECH
from odr_jax.errors import InputError
from odr_jax.inputs import containers

SAMPLED = 9  # frames
MOST_PIXELS = 36_000_000  # of a frame: 8K video

_COVER_ART = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
_MOST_DECODED = 300  # frames on the way to one that is sampled
_MOST_COUNTED = 18_000  # frames in search of the end, which are read but not decoded
_NEAR = 0.4  # of the time between two samples: a key frame so near saves decoding up to one


def modalities_of(path: Path) -> list[str]:
    """Those that a video has a stream for. If it is unreadable, both: reading them says why."""
    with contextlib.suppress(InputError), _opened(path) as container:
        held = {FACE: _moving(container), SPEECH: container.streams.audio}
        return [name for name, streams in held.items() if streams] or [FACE, SPEECH]
    return [FACE, SPEECH]


def sample_frames(path: Path) -> Generator[Image.Image]:
    """From 1 to `SAMPLED` frames as a player shows them, in order, and always the same ones.

    Of a file that is cut short or damaged, they come from the parts that are whole.

    Raises:
        InputError: The file is missing, is no video, has no whole frame, or is past the limit.
    """
    with _opened(path) as container:
        if not (streams := _moving(container)):
            cause = "holds only sound" if container.streams.audio else "is damaged, or no video"
            raise InputError(f"{path} {cause}. Give a file that shows the face.")
        stream, count = streams[0], 0
        if stream.cctx is None:
            raise InputError(
                f"{path} is compressed in a way that FFmpeg cannot decode. Convert it to H.264."
            )
        _require_size(path, stream.cctx.width, stream.cctx.height)
        stream.cctx.options = {"max_pixels": str(2 * MOST_PIXELS)}  # a header may understate
        for frame in _spread(container, stream):
            count += 1
            yield _as_shown(path, frame, stream.sample_aspect_ratio)
        if not count:
            raise InputError(f"{path} is truncated or damaged: no frame is whole. Copy it again.")


def _opened(path: Path) -> contextlib.AbstractContextManager:
    cure = "It may be truncated: copy it again, or convert it to MP4."
    return containers.opened(path, "mov,matroska,avi", "a video", cure)


def _moving(container: Any) -> list[Any]:
    return [stream for stream in container.streams.video if not stream.disposition & _COVER_ART]


def _spread(container: Any, stream: Any) -> Iterator[Any]:
    """The frames in the middle of equal parts of the stream. Times are in its own ticks."""
    start, end = _span(container, stream)
    step = (end - start) / SAMPLED
    targets = [start + (part + 0.5) * step for part in range(SAMPLED)]
    keys = [next(_times(container, stream, target), start) for target in targets]
    frames: Iterator[Any] = iter(())
    reached = taken = -math.inf
    for target, key in zip(targets, keys, strict=True):
        goal = key if abs(target - key) < _NEAR * step else target
        if goal <= taken:
            continue
        if key > reached:  # otherwise seeking would only lead back
            frames, reached = _decoded(container, stream, target), key
        last = None
        for frame in filter(None, itertools.islice(frames, _MOST_DECODED)):
            last, reached = frame, max(reached, frame.pts)
            if frame.pts >= goal:
                break
        if last and last.pts > taken:
            taken = last.pts
            yield last


def _span(container: Any, stream: Any) -> tuple[int, int]:
    """The times of the first frame and the last. A header may state no length, or too much."""
    start = stream.start_time or 0
    stated = stream.duration or (container.duration or 0) / av.time_base / stream.time_base
    for place in start + stated, start:
        if times := list(itertools.islice(_times(container, stream, place), _MOST_COUNTED)):
            return start, max(start, *times)
    return start, start


def _packets(container: Any, stream: Any, place: float) -> Iterator[Any]:
    """From the key frame before that time, until the file ends or can be read no further."""
    with contextlib.suppress(av.FFmpegError):
        try:
            container.seek(int(place), stream=stream)
        except av.FFmpegError:  # the first key frame may come a little later
            container.seek(int(place), stream=stream, backward=False)
        yield from (packet for packet in container.demux(stream) if packet.size)


def _times(container: Any, stream: Any, place: float) -> Iterator[int]:
    for packet in _packets(container, stream, place):
        yield (packet.dts or 0) if packet.pts is None else packet.pts


def _decoded(container: Any, stream: Any, place: float) -> Iterator[Any]:
    """With None for each frame that is lost. Damage spreads until the next key frame."""
    damaged_at, time = None, int(place)
    for packet in itertools.chain(_packets(container, stream, place), [None]):
        try:
            frames = stream.decode(packet)
        except av.FFmpegError:
            frames, damaged_at = [], packet and packet.pts
        if not frames:
            yield None
        for frame in frames:
            known = frame.best_effort_timestamp
            frame.pts = time = time + 1 if known is None else known
            if frame.is_corrupt or frame.decode_error_flags:
                damaged_at = time
            elif damaged_at is not None and frame.key_frame and time > damaged_at:
                damaged_at = None
            yield frame if damaged_at is None or time < damaged_at else None


def _as_shown(path: Path, frame: Any, pixel_aspect: Any) -> Image.Image:
    """With square pixels of 8 bits, and turned or mirrored as the camera noted."""
    width = max(1, round(frame.width * float(pixel_aspect or 1)))
    _require_size(path, max(width, frame.width), frame.height)
    pixels = frame.to_ndarray(width=width, height=frame.height, format="rgb24")
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        (across, skew), (shear, down) = np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2]
        if abs(skew) > abs(across):
            pixels, across, down = pixels.swapaxes(0, 1), shear, skew
        pixels = pixels[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]
    return Image.fromarray(pixels)


def _require_size(path: Path, width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise InputError(
            f"{path} has frames of {width}×{height} pixels. The limit is "
            f"{MOST_PIXELS / 1e6:.0f} million: scale it down."
        )
