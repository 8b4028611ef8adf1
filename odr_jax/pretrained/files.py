"""Finds a file of weights: where the user put it, in the hub's cache, or on the hub."""

import hashlib
from pathlib import Path

from odr_jax.errors import InputError, suggest

Source = str | Path | None

_REPOSITORIES = {
    "vgg16": "timm/vgg16.tv_in1k",
    "dinov2": "facebook/dinov2-small",
    "wav2vec2": "facebook/wav2vec2-base-960h",
}
_FILE = "model.safetensors"


def locate(name: str, source: Source = None) -> Path:
    if name not in _REPOSITORIES:
        raise InputError(
            f'No pretrained weights are called "{name}". {suggest(name, _REPOSITORIES)}'
        )
    if not source:
        return _from_hub(name)
    path = Path(source).expanduser()
    file = path / _FILE if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"weights.{name}: there is no file {file}. {cure(name)}")
    return file


def digest(name: str, source: Source = None) -> str:
    """The SHA-256 of the weights' file, which stays the same wherever the file is kept."""
    with locate(name, source).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cure(name: str) -> str:
    return (
        f"Download https://huggingface.co/{_REPOSITORIES[name]}/resolve/main/{_FILE}, put it in "
        f"any folder on this machine, and pass --config.weights.{name}=FOLDER."
    )


def _from_hub(name: str) -> Path:
    import huggingface_hub as hub  # slow to import, and a saved model never needs it

    repository = _REPOSITORIES[name]
    if isinstance(cached := hub.try_to_load_from_cache(repository, _FILE), str):
        return Path(cached)
    try:
        # This fails at once without a network, where the download would keep trying.
        hub.get_hf_file_metadata(hub.hf_hub_url(repository, _FILE))
        return Path(hub.hf_hub_download(repository, _FILE))
    except Exception as error:  # the hub passes on its HTTP client's errors, which vary by version
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise InputError(
            f"The {name} weights could not be fetched from the Hugging Face hub ({cause}). "
            + cure(name)
        ) from error
