"""A Kaldi data folder: wav.scp, utt2spk, spk2age and, if it has them, spk2gender, segments."""

import math
from pathlib import Path

from odr_jax.constants import SPEECH
from odr_jax.data.dataset import Sample
from odr_jax.data.layouts.builder import Builder
from odr_jax.errors import InputError, at
from odr_jax.inputs import Input
from odr_jax.spreadsheets import read_text

_REQUIRED = ("wav.scp", "utt2spk", "spk2age")


def read(folder: Path, builder: Builder) -> None:
    if missing := [name for name in _REQUIRED if not (folder / name).is_file()]:
        raise InputError(
            f"{folder} is not a Kaldi data folder: it lacks {', '.join(missing)}. "
            "Give the folder that holds them, or name another layout."
        )
    recordings, speakers, ages, genders, segments = (
        _entries(folder / name, builder.problems) for name in (*_REQUIRED, "spk2gender", "segments")
    )
    files = {}
    for name, entry in recordings.items():
        if entry.endswith("|"):
            cause = "this is a shell command, which odr-jax never runs. Give the audio file's path."
            builder.refuse(f"wav.scp, {name}", cause)
        else:
            files[name] = Input(_locate(entry, folder))

    def add(utterance: str, speech: Input, origin: str, **columns: str) -> None:
        if not (speaker := speakers.get(utterance)):
            return builder.refuse(origin, "it has no speaker. Add it to utt2spk.")
        sample = Sample(utterance, {SPEECH: speech}, speaker, origin=origin, columns=columns)
        return builder.add(
            sample, {"age": ages.get(speaker, ""), "gender": genders.get(speaker, "")}
        )

    for utterance, speech in () if segments else files.items():
        add(utterance, speech, f"wav.scp, {utterance}")
    for utterance, entry in segments.items():
        with at(origin := f"segments, {utterance}", builder.problems):
            name, hints = _segment(entry)
            if name not in recordings:
                raise InputError(f'there is no recording "{name}". Add it to wav.scp.')
            if name in files:
                add(utterance, Input(files[name], hints), origin, recording=name)


def _segment(entry: str) -> tuple[str, dict[str, float]]:
    """The recording, and where in it the utterance is. An end of -1 is the recording's."""
    try:
        name, first, last, *channel = entry.split()
        start, end = float(first), math.inf if float(last) == -1 else float(last)
        if 0 <= start < end and len(channel) <= 1:
            return name, dict(
                zip(("start", "end", "channel"), (start, end, *map(int, channel)), strict=False)
            )
    except ValueError:
        pass
    raise InputError(
        f'"{entry}" is no segment. Write the recording, then a start and a later end in seconds.'
    )


def _entries(path: Path, problems: list[str]) -> dict[str, str]:
    """Each line's first word, and the rest of it."""
    entries: dict[str, str] = {}
    lines = read_text(path).splitlines() if path.exists() else []
    for key, *rest in (line.strip().split(None, 1) for line in lines if line.strip()):
        if entries.setdefault(key, "".join(rest)) != "".join(rest):
            problems.append(f"{path.name}: {key} has two different entries. Keep one.")
    return entries


def _locate(entry: str, folder: Path) -> Path:
    """Paths start at the corpus root, which is the data folder or one above it."""
    candidates = [root / entry for root in (folder, *folder.resolve().parents[:3], Path())]
    return next(filter(Path.is_file, candidates), candidates[0])
