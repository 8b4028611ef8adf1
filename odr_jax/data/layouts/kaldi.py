"""A Kaldi data folder: wav.scp, utt2spk, spk2age and, if there is one, spk2gender."""

from pathlib import Path

from odr_jax.constants import SPEECH
from odr_jax.data.dataset import Sample
from odr_jax.data.layouts.builder import Builder
from odr_jax.errors import InputError
from odr_jax.inputs import Input
from odr_jax.spreadsheets import read_text

_REQUIRED = ("wav.scp", "utt2spk", "spk2age")


def read(folder: Path, builder: Builder) -> None:
    if missing := [name for name in _REQUIRED if not (folder / name).is_file()]:
        raise InputError(
            f"{folder} is not a Kaldi data folder: it lacks {', '.join(missing)}. "
            "Give the folder that holds them, or name another layout."
        )
    if (folder / "segments").exists():
        raise InputError(
            f"{folder} has a segments file, and odr-jax reads whole recordings. "
            "Cut them first, as Kaldi's extract_wav_segments_data_dir.sh does."
        )
    recordings, speakers, ages, genders = (
        _entries(folder / name, builder.problems) for name in (*_REQUIRED, "spk2gender")
    )
    for utterance, entry in recordings.items():
        speaker, origin = speakers.get(utterance, ""), f"wav.scp, {utterance}"
        if entry.endswith("|"):
            cause = "this is a shell command, which odr-jax never runs. Give the audio file's path."
            builder.refuse(origin, cause)
        elif not speaker:
            builder.refuse(origin, "it has no speaker. Add it to utt2spk.")
        else:
            inputs = {SPEECH: Input(_locate(entry, folder))}
            cells = {"age": ages.get(speaker, ""), "gender": genders.get(speaker, "")}
            builder.add(Sample(utterance, inputs, speaker, origin=origin), cells)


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
