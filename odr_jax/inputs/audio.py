"""Any recording, as the samples of one channel."""

import contextlib
import math
import os
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import av
import numpy as np
from jaxtyping import Float32

from odr_jax.errors import InputError
from odr_jax.features.waveforms import MAX_RATE, MAX_SECONDS
from odr_jax.inputs import containers
from odr_jax.inputs.folders import suffix_of
from odr_jax.inputs.modality import VIDEO_SUFFIXES, Input
from odr_jax.storage import combined_digest

_SUFFIXES = {
    *(".wav", ".flac", ".mp3", ".m4a", ".aac", ".opus", ".ogg", ".oga", ".sph", ".nist"),
    *(".aif", ".aiff", ".au", ".caf", ".amr", ".wma", *VIDEO_SUFFIXES),
}
_FORMATS = "wav,flac,mp3,mov,aac,ogg,nistsphere,aiff,au,caf,amr,asf,matroska,avi"
_SLACK_SECONDS = 0.2  # a stated length may include the codec's padding
_SLACK_BYTES = 64  # some writers miscount a WAV header
_UNKNOWN_SIZE = 0x7FFF0000  # a WAV written to a pipe states at least this
_LONGEST_OGG_PAGE = 65_307  # bytes
_LEAD_SECONDS = 0.5  # after a seek, a lossy codec needs some frames to settle


class Sound(NamedTuple):
    """Mono audio, and its samples a second."""

    samples: np.ndarray
    rate: int

    @property
    def digest(self) -> str:
        return combined_digest([Input(self.samples).digest, self.rate])


def read_audio(path: Path, channel: int | None = None) -> Sound:
    """The first block of `stream_audio`."""
    with contextlib.closing(stream_audio(path, channel)) as blocks:
        return next(blocks)


def stream_audio(
    path: Path, channel: int | None = None, start: float = 0.0, end: float = math.inf
) -> Generator[Sound]:
    """A file in blocks of 30 s with a full scale of 1, decoded only as far as they are read.

    Args:
        path: WAV, FLAC, MP3, M4A, Ogg, Opus, NIST SPHERE or the like, known by its content.
        channel: Counted from 0. None takes the mean of the channels, but is an error for a SPHERE
            file with several, since there they are different speakers.
        start: In seconds.
        end: In seconds. The file may end sooner.

    Raises:
        InputError: The file is missing, empty, truncated or not audio, or lacks the channel.
    """
    cure = "Replace it with a whole recording, such as a WAV, FLAC or MP3 file."
    with containers.opened(path, _FORMATS, "audio", cure, _check_ending) as source:
        yield from _blocks(path, source, channel, start, end)


def is_audio_name(path: Path | str) -> bool:
    return suffix_of(path) in _SUFFIXES


def _blocks(
    path: Path, source: Any, channel: int | None, start: float, end: float
) -> Iterator[Sound]:
    is_call, pieces, held, rate = source.format.name == "nistsphere", [], 0, 0
    place = None  # of the next sample in the file
    sought = _seek(source, start - _LEAD_SECONDS)
    for frame in _frames(path, source):
        if frame.sample_rate > MAX_RATE:
            raise InputError(
                f"{path} has a rate of {frame.sample_rate:,} Hz, and the limit is {MAX_RATE:,}. "
                "Resample it."
            )
        rate = frame.sample_rate
        if place is None:
            place = round((frame.time - _origin(source)) * rate) if sought else 0
        samples = _one_channel(
            path, frame.to_ndarray().reshape(frame.samples, -1), channel, is_call
        )
        first, last = (round(min(max(0, x * rate - place), len(samples))) for x in (start, end))
        pieces.append(samples[first:last])
        place, held = place + len(samples), held + last - first
        while held >= (size := MAX_SECONDS * rate):
            block, rest = np.split(np.concatenate(pieces), [size])
            pieces, held = [rest.copy()], len(rest)
            yield Sound(block, rate)
        if place >= end * rate:
            break
    if place is None or place <= start * rate:
        if start:
            raise InputError(f"{path} ends before {start:g} s. Correct the segment's times.")
        raise InputError(f"{path} holds no sound. Replace it with a recording.")
    if place / rate < min(_stated_seconds(source), end) - _SLACK_SECONDS:
        raise _truncated(path)
    yield Sound(np.concatenate(pieces), rate)


def _seek(source: Any, seconds: float) -> bool:
    """Whether it moved, to a frame at or before that time."""
    stream = source.streams.audio[0] if source.streams.audio else None
    # Shorten has no frames that could be decoded without all earlier ones.
    if seconds <= 0 or not stream or getattr(stream.codec_context, "name", "shorten") == "shorten":
        return False
    try:
        source.seek(int((seconds + _origin(source)) / stream.time_base), stream=stream)
    except av.FFmpegError:  # past the end, which decoding then finds
        return False
    return True


def _origin(source: Any) -> float:
    """The time that the first sample is stamped with."""
    stream = source.streams.audio[0]
    return float((stream.start_time or 0) * stream.time_base)


def _frames(path: Path, source: Any) -> Iterator[Any]:
    """The first audio stream as interleaved floats, decoded only as far as it is read."""
    if not source.streams.audio:
        return
    stream = source.streams.audio[0]
    if stream.codec_context is None:
        raise InputError(
            f"{path} is compressed in a way that FFmpeg cannot decode. "
            "Convert it to WAV; sph2pipe does that for SPHERE files."
        )
    resamplers: dict[tuple, Any] = {}
    for packet in source.demux(stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            if source.format.name != "mp3":
                raise
            continue  # taggers leave data between and after the frames of sound
        for frame in frames:
            # A resampler takes one kind of frame, and joined recordings change kind midway.
            kind = frame.format.name, frame.layout.name, frame.sample_rate
            if kind not in resamplers:
                first_rate = next(iter(resamplers), kind)[-1]
                resamplers[kind] = av.AudioResampler(format="flt", rate=first_rate)
            yield from resamplers[kind].resample(frame)


def _stated_seconds(source: Any) -> float:
    """The length in the header; 0 where there is none, or FFmpeg guesses it from the bit rate."""
    stream, name = source.streams.audio[0], source.format.name
    # Only the header of an MP3 can delay its start.
    guessed = name in ("wav", "aac", "amr", "asf", "ogg", "avi") or (
        name == "mp3" and not stream.start_time
    )
    return 0.0 if guessed else float((stream.duration or 0) * stream.time_base)


def _check_ending(path: Path, file: BinaryIO) -> None:
    """FFmpeg takes the length of a WAV or Ogg file from what is left, and so misses a cut."""
    head, size = file.read(8), file.seek(0, os.SEEK_END)
    if head.startswith(b"RIFF"):
        if size + _SLACK_BYTES < int.from_bytes(head[4:], "little") < _UNKNOWN_SIZE:
            raise _truncated(path)
    elif head.startswith(b"OggS"):
        file.seek(max(0, size - _LONGEST_OGG_PAGE))
        # After its mark, a page has 22 bytes of header, a count of segments and their sizes.
        page = file.read().rpartition(b"OggS")[2][22:]
        if not page or len(page) < 1 + page[0] + sum(page[1 : 1 + page[0]]):
            raise _truncated(path)
    file.seek(0)


def _truncated(path: Path) -> InputError:
    return InputError(f"{path} is truncated: it ends before its header says. Copy it again.")


def _one_channel(
    path: Path, samples: Float32[np.ndarray, "t channels"], channel: int | None, is_call: bool
) -> Float32[np.ndarray, " t"]:
    count = samples.shape[1]
    if channel is None and not (is_call and count > 1):
        return samples.mean(axis=1)
    choices = " or ".join(map(str, range(count)))
    if channel is None:
        raise InputError(
            f"{path} has {count} channels, which in a SPHERE file are different speakers. "
            f"List it in a manifest with a channel column: {choices}."
        )
    if channel not in range(count):
        raise InputError(f"{path} has no channel {channel}. Channels count from 0: use {choices}.")
    return samples[:, channel].copy()
