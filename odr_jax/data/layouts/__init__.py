"""One small reader for each way that datasets are laid out. Nothing after it knows the layout."""

from collections.abc import Callable, Sequence
from pathlib import Path

from odr_jax.data.labels import Labels
from odr_jax.data.layouts import fgnet, kaldi, manifest, morph2, ou_mvlp, oulp_age, tfds, utkface
from odr_jax.data.samples import Dataset
from odr_jax.errors import InputError, suggest

LAYOUTS: dict[str, Callable[[Path, Labels], Dataset]] = {
    "manifest": manifest.read,
    "oulp_age": oulp_age.read,
    "ou_mvlp": ou_mvlp.read,
    "morph2": morph2.read,
    "utkface": utkface.read,
    "fgnet": fgnet.read,
    "kaldi": kaldi.read,
    "tfds": tfds.read,
}


def read(
    path: str | Path, layout: str, labels: Labels, views: Sequence[int] | None = None
) -> Dataset:
    """Reads a folder in the given layout. A single file is always a manifest.

    `views` are the camera angles to take from OU-MVLP, in degrees.
    """
    require_readable(path, layout, views)
    path = Path(path).expanduser()
    if views:
        return ou_mvlp.read(path, labels, views)
    return LAYOUTS["manifest" if path.is_file() else layout](path, labels)


def require_readable(path: str | Path, layout: str, views: Sequence[int] | None = None) -> None:
    """The checks of `read` that need no reading."""
    if layout not in LAYOUTS:
        raise InputError(f'There is no layout "{layout}". {suggest(layout, LAYOUTS)}')
    path = Path(path).expanduser()
    if not path.exists() and layout != "tfds":
        raise InputError(f"{path} does not exist. Give the path of a manifest or a data folder.")
    if views and (path.is_file() or layout != "ou_mvlp"):
        raise InputError(
            f"Views can be chosen only in the ou_mvlp layout, and {path} is read as "
            f"{'a manifest' if path.is_file() else layout}. Leave out data.views or --views."
        )
