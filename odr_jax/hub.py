"""Files from the Hugging Face hub, downloaded once and known by their checksums."""

import contextlib
import hashlib
from pathlib import Path
from typing import NamedTuple

from odr_jax import console
from odr_jax.errors import InputError
from odr_jax.storage import cache_root


class File(NamedTuple):
    repository: str
    revision: str
    sha256: str
    name: str = "model.safetensors"

    @property
    def url(self) -> str:
        return f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{self.name}"

    @property
    def by_hand(self) -> Path:
        """Where to put it on a machine that has no network."""
        return cache_root() / "weights" / self.repository / self.name


def fetch(name: str, file: File, cure: str) -> Path:
    """`name` is what the weights are called, and `cure` says how to do without the hub."""
    if file.by_hand.is_file():
        if sha256(file.by_hand) != file.sha256:
            raise InputError(f"{file.by_hand} is damaged, or is not the {name} weights. {cure}")
        return file.by_hand
    import huggingface_hub as hub  # slow to import, and most commands never need it

    cached = hub.try_to_load_from_cache(file.repository, file.name, revision=file.revision)
    if isinstance(cached, str) and sha256(Path(cached)) == file.sha256:
        return Path(cached)
    failure = f"The {name} weights could not be fetched from the Hugging Face hub"
    try:
        path = _download(file, again=isinstance(cached, str))
    except Exception as error:  # the hub passes on its HTTP client's errors, which vary by version
        first = error.__cause__ or error
        cause = str(first).strip().partition("\n")[0].rstrip(".") or type(first).__name__
        raise InputError(f"{failure} ({cause}). {cure}") from error
    if (found := sha256(path)) != file.sha256:
        raise InputError(f"{failure} (their SHA-256 is {found}, not {file.sha256}). {cure}")
    return path


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _download(file: File, again: bool) -> Path:
    """The client retries a hub that is busy or breaks off, but also one that it cannot reach."""
    import huggingface_hub as hub
    from huggingface_hub.utils import HfHubHTTPError, httpx

    reached = HfHubHTTPError, httpx.ReadTimeout, httpx.ReadError, httpx.RemoteProtocolError
    with contextlib.suppress(*reached):  # so that only the lack of a network fails at once
        url = hub.hf_hub_url(file.repository, file.name, revision=file.revision)
        megabytes = (hub.get_hf_file_metadata(url).size or 0) / 1e6
        console.say(f"Downloading {file.repository}, once: {megabytes:,.1f} MB.")
    return Path(
        hub.hf_hub_download(
            file.repository, file.name, revision=file.revision, force_download=again
        )
    )
