"""One small reader for each way that datasets are laid out. Nothing after it knows the layout."""

from collections.abc import Callable
from pathlib import Path

from odr_jax.data.labels import Labels
from odr_jax.data.layouts import fgnet, kaldi, manifest, oulp_age, tfds, utkface
from odr_jax.data.samples import Dataset
from odr_jax.errors import InputError, suggest

LAYOUTS: dict[str, Callable[[Path, Labels], Dataset]] = {
    "manifest": manifest.read,
    "oulp_age": oulp_age.read,
    "utkface": utkface.read,
    "fgnet": fgnet.read,
    "kaldi": kaldi.read,
    "tfds": tfds.read,
}


def read(path: str | Path, layout: str, labels: Labels) -> Dataset:
    """Reads a folder in the given layout. A single file is always a manifest."""
    if layout not in LAYOUTS:
        raise InputError(f'There is no layout "{layout}". {suggest(layout, LAYOUTS)}')
    path = Path(path).expanduser()
    if not path.exists() and layout != "tfds":
        raise InputError(f"{path} does not exist. Give the path of a manifest or a data folder.")
    return LAYOUTS["manifest" if path.is_file() else layout](path, labels)
