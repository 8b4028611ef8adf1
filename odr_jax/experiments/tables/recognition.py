"""Tells a dataset's layout from the names in its folder."""

from pathlib import Path

_SIGNS = {
    "kaldi": "wav.scp",
    "oulp_age": "Age_gender_info.csv",
    "ou_mvlp": "subject_info_OUMVLP.csv",
    "morph2": "morph_2008*.csv",
    "utkface": "[0-9]*_[01]_*_[0-9]*.jpg",
    "fgnet": "images",
}


def recognise(data: Path) -> str | None:
    if data.is_file():
        return "manifest"
    return next((layout for layout, sign in _SIGNS.items() if any(data.glob(sign))), None)
