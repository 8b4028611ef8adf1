"""A Kaldi data folder: wav.scp, utt2spk, spk2age and, if there is one, spk2gender."""

from pathlib import Path

from odr_jax.data.labels import Labels
from odr_jax.data.samples import SPEECH, Dataset, Sample
from odr_jax.data.tables import read_text
from odr_jax.errors import InputError

_REQUIRED = ("wav.scp", "utt2spk", "spk2age")


def read(folder: Path, labels: Labels) -> Dataset:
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
    dataset = Dataset()
    recordings, speakers, ages, genders = (
        _entries(folder / name, dataset.problems) for name in (*_REQUIRED, "spk2gender")
    )
    for utterance, entry in recordings.items():
        speaker = speakers.get(utterance, "")
        sample = Sample(utterance, {}, speaker, origin=f"wav.scp, {utterance}")
        if entry.endswith("|"):
            cause = "this is a shell command, which odr-jax never runs. Give the audio file's path."
            dataset.problems.append(sample.problem(cause))
        elif not speaker:
            dataset.problems.append(sample.problem("it has no speaker. Add it to utt2spk."))
        else:
            sample.inputs = {SPEECH: _locate(entry, folder)}
            cells = {"age": ages.get(speaker, ""), "gender": genders.get(speaker, "")}
            labels.add(dataset, sample, cells)
    return dataset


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
