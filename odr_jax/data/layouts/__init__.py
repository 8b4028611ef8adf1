"""One small reader for each way that datasets are laid out. Nothing after it knows the layout."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from odr_jax.data import labels
from odr_jax.data.dataset import Dataset
from odr_jax.data.layouts import fgnet, kaldi, manifest, morph2, ou_mvlp, oulp_age, tfds, utkface
from odr_jax.data.layouts.builder import Builder
from odr_jax.errors import InputError, require_one_of


class Layout(NamedTuple):
    read: Callable[[Path, Builder], None]
    sign: str = ""
    """A pattern that only the folders of this layout match."""


LAYOUTS = {
    "manifest": Layout(manifest.read),
    "kaldi": Layout(kaldi.read, "wav.scp"),
    "oulp_age": Layout(oulp_age.read, "Age_gender_info.csv"),
    "ou_mvlp": Layout(ou_mvlp.read, "subject_info_OUMVLP.csv"),
    "morph2": Layout(morph2.read, "morph_2008*.csv"),
    "utkface": Layout(utkface.read, "[0-9]*_[01]_*_[0-9]*.jpg"),
    "fgnet": Layout(fgnet.read, "images/[0-9]*[aA][0-9]*"),
    "tfds": Layout(tfds.read, "dataset_info.json"),
}


def read(
    path: str | Path,
    layout: str,
    gender_codes: str | None = None,
    views: Sequence[int] | None = None,
    labelled: bool = True,
) -> tuple[Dataset, list[str]]:
    """A folder's samples, and the faults in them. A single file is always a manifest."""
    require_readable(path, layout, views)
    path = Path(path).expanduser()
    builder = Builder(labels.gender_codes(gender_codes), views, labelled)
    LAYOUTS["manifest" if path.is_file() else layout].read(path, builder)
    return builder.build()


def recognise(path: Path) -> str | None:
    """The layout, by the names in a folder."""
    if path.is_file():
        return "manifest"
    return next((name for name, x in LAYOUTS.items() if x.sign and any(path.glob(x.sign))), None)


def require_readable(path: str | Path, layout: str, views: Sequence[int] | None = None) -> None:
    """The checks of `read` that need no reading."""
    require_one_of("layout", layout, LAYOUTS)
    path = Path(path).expanduser()
    if not path.exists() and layout != "tfds":
        raise InputError(f"{path} does not exist. Give the path of a manifest or a data folder.")
    if views and (path.is_file() or layout != "ou_mvlp"):
        raise InputError(
            f"Views can be chosen only in the ou_mvlp layout, and {path} is read as "
            f"{'a manifest' if path.is_file() else layout}. Leave out data.views or --views."
        )
