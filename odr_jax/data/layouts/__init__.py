"""One small reader for each way that datasets are laid out. Nothing after it knows the layout."""

import fnmatch
import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from odr_jax.data import labels
from odr_jax.data.dataset import Dataset
from odr_jax.data.layouts import (
    all_age_faces,
    common_voice,
    fairface,
    fgnet,
    kaldi,
    manifest,
    morph2,
    ou_mvlp,
    oulp_age,
    tfds,
    utkface,
)
from odr_jax.data.layouts.builder import Builder
from odr_jax.errors import InputError, require_one_of


class Layout(NamedTuple):
    read: Callable[[Path, Builder], None]
    signs: Sequence[str]
    """Patterns that only the folders of this layout match."""
    lists_inputs: bool = False
    """Whether it can say more of the inputs than the folder's files do, such as their parts."""


def _any_case(*patterns: str) -> list[str]:
    return ["".join(f"[{x.lower()}{x.upper()}]" if x.isalpha() else x for x in p) for p in patterns]


_THREE, _FIVE = "[0-9]" * 3 + "[aA][0-9]*", "[0-9]" * 5 + "[aA][0-9]*"

LAYOUTS = {
    "kaldi": Layout(kaldi.read, ["wav.scp"], lists_inputs=True),
    "common_voice": Layout(
        common_voice.read,
        [
            f"{locale}{sign}"
            for locale in ("", "*/", f"{common_voice.UNPACKED}/")
            for sign in ("clips/common_voice_*", "validated.tsv")
        ],
    ),
    "oulp_age": Layout(oulp_age.read, ["Age_gender_info.csv"]),
    "ou_mvlp": Layout(ou_mvlp.read, _any_case("subject_info_OUMVLP.csv")),
    "morph2": Layout(morph2.read, _any_case("morph_2008*.csv")),
    "fairface": Layout(fairface.read, ["fairface_label_*.csv", "images/fairface_*"]),
    "tfds": Layout(tfds.read, ["dataset_info.json"]),
    "utkface": Layout(utkface.read, ["[0-9]*_[01]_*_[0-9]*.jpg", "*/[0-9]*_[01]_*_[0-9]*.jpg"]),
    "fgnet": Layout(fgnet.read, [f"images/{_THREE}", _THREE]),
    "all_age_faces": Layout(all_age_faces.read, [f"*/{_FIVE}", _FIVE]),
    "manifest": Layout(manifest.read, _any_case(*manifest.NAMES), lists_inputs=True),
}


def read(
    path: str | Path,
    layout: str = "manifest",
    gender_codes: str | None = None,
    views: Sequence[int] | None = None,
    labelled: bool = True,
) -> tuple[Dataset, list[str]]:
    """The samples, and the faults in them."""
    require_readable(path, layout, views)
    path = Path(path).expanduser()
    builder = Builder(labels.gender_codes(gender_codes), views, labelled)
    LAYOUTS[of(path, layout)].read(path, builder)
    return builder.build()


def of(path: str | Path, named: str = "manifest", otherwise: str | None = None) -> str:
    """The named layout, unless the names in a folder show another. A file is a manifest.

    `otherwise` stands in for the default, where they show none.
    """
    require_one_of("layout", named, LAYOUTS)
    if (path := Path(path).expanduser()).is_file():
        return "manifest"
    listed = functools.cache(_listed)  # `glob` would list a large folder again for every sign

    def shows(folder: Path, sign: str) -> bool:
        (names, subfolders), (first, _, rest) = listed(folder), sign.partition("/")
        found = fnmatch.filter(subfolders if rest else names, first)
        return any(not rest or shows(folder / name, rest) for name in found)

    shown = (x for x in [named, *LAYOUTS] if any(shows(path, sign) for sign in LAYOUTS[x].signs))
    return next(shown, otherwise if otherwise and named == "manifest" else named)


def _listed(folder: Path) -> tuple[list[str], list[str]]:
    """All the names in it, and those of its folders."""
    try:
        entries = list(os.scandir(folder))
    except OSError:
        return [], []
    # Unlike `is_dir`, `isdir` does not raise for a link that cannot be followed.
    folders = (x for x in entries if (os.path.isdir(x) if x.is_symlink() else x.is_dir()))  # noqa: PTH112
    return [x.name for x in entries], [x.name for x in folders]


def require_readable(path: str | Path, layout: str, views: Sequence[int] | None = None) -> None:
    """The checks of `read` that need no reading."""
    path, layout = Path(path).expanduser(), of(path, layout)
    if not path.exists() and layout != "tfds":
        raise InputError(f"{path} does not exist. Give the path of a manifest or a data folder.")
    if layout != "manifest" and path.is_dir() and (own := manifest.labels_in(path)):
        raise InputError(
            f"{path} is to be read in the {layout} layout, but {own.name} labels it too. Give the "
            "path of that manifest, or move it out of the folder."
        )
    if views and layout != "ou_mvlp":
        raise InputError(
            f"Views can be chosen only in the ou_mvlp layout, and {path} is read as "
            f"{'a ' * (layout == 'manifest')}{layout}. Leave out data.views or --views."
        )
