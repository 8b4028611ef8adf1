"""Common Voice: for each locale, a folder of clips and the tables that list them."""

from pathlib import Path

from odr_jax.constants import SPEECH, TEST, VALIDATION
from odr_jax.data.dataset import Sample
from odr_jax.data.layouts.builder import Builder
from odr_jax.errors import InputError
from odr_jax.inputs import Input
from odr_jax.inputs.folders import entries
from odr_jax.spreadsheets import Row, read_table

_ALL, _PARTS = "validated", ("train", "dev", "test")
_HELD_OUT = {"dev": VALIDATION, "test": TEST}


def read(folder: Path, builder: Builder) -> None:
    locales = [path for path in (folder, *entries(folder)) if _tables(path, _ALL, *_PARTS)]
    if not locales:
        raise InputError(
            f"{folder} is not in the Common Voice layout: it lacks {_ALL}.tsv. Give the folder of "
            "one locale or of several, or name another layout."
        )
    # By speaker, who may have clips in other tables and other locales too. The later part prevails.
    parts = {
        cells["client_id"]: part
        for name, part in _HELD_OUT.items()
        for locale in locales
        for _, cells in _rows(_tables(locale, name))
    }
    for locale in locales:
        name = locale.resolve().name
        for origin, cells in _rows(_tables(locale, _ALL) or _tables(locale, *_PARTS)):
            inputs = {SPEECH: Input(locale / "clips" / cells["path"])} if cells["path"] else {}
            speaker, place, columns = cells["client_id"], f"{name}/{origin}", {"locale": name}
            sample = Sample(cells["path"] or place, inputs, speaker, origin=place, columns=columns)
            builder.add(sample, cells | {"split": parts.get(speaker, "")})


def _tables(locale: Path, *names: str) -> list[Path]:
    return [table for name in names if (table := locale / f"{name}.tsv").is_file()]


def _rows(tables: list[Path]) -> list[Row]:
    return [row for x in tables for row in read_table(x, ["client_id"], required=["path", "age"])]
