"""The runs behind the gait paper's rows: their configs, and where those leave the recipes."""

import collections
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ml_collections import ConfigDict

from odr_jax.configuration import loading
from odr_jax.configuration.fields import default_config
from odr_jax.configuration.names import flatten, spelt
from odr_jax.errors import InputError, raise_if_any, suggest
from odr_jax.experiments.sweep import Sweep

if TYPE_CHECKING:
    from odr_jax.experiments.results import Results

Fields = Mapping[str, Any]

_EPOCHS, _VALIDATION = "train.epochs", "protocol.validation_fraction"
_OF_NETWORKS = ("scale.", "network.", "objective.", "optimizer.", "augment.", "train.", "weights.")
_OF_RECIPE = ("data.image_size", "data.alignment", "protocol.", *_OF_NETWORKS)
_HARMLESS = ("protocol.seed", "network.fast", "train.parallel", "train.checkpoint", "weights.")


class GaitRuns:
    """A row is the fields that it sets. Runs are named after them, so the tables share runs."""

    def __init__(
        self, sweep: Sweep, recipe: ConfigDict, typed: Collection[str], chosen: Sequence[str]
    ) -> None:
        """`typed` are the fields set on the command line, and `chosen` the words of --rows."""
        self.sweep, self._recipe, self._typed, self._chosen = sweep, recipe, typed, chosen
        self._departures: dict[str, list[str]] = collections.defaultdict(list)
        self._shortened = False

    def run(self, rows: Mapping[str, Fields]) -> dict[str, list["Results"]]:
        """Each row's results for each seed; none for a row that was not chosen."""
        self._check(rows)
        results: dict[str, list[Results]] = {name: [] for name in rows}
        for name, row in rows.items():
            if not self._chosen or not _words(name).isdisjoint(self._chosen):
                fields = _fields(row, self.sweep.base, self._typed)
                self._compare(name, fields, _fields(row, self._recipe, typed=()))
                results[name] = self.sweep.run(name, fields)
        return results

    def departures(self) -> Iterator[str]:
        """How the runs so far differ from the paper's."""
        if self._shortened:
            yield "The schedule is shorter than the paper's."
        for changes, names in self._departures.items():
            yield f"Departures from the recipe in {', '.join(names)}: {changes}."

    def _check(self, rows: Mapping[str, Fields]) -> None:
        fixed = {name for row in rows.values() for name in row}
        words = sorted({word for name in rows for word in _words(name)})
        problems = [
            f"The table sets {name} for each row, so leave that override out."
            for name in self._typed
            if name in fixed
        ]
        problems += [
            f'No row is called "{word}". {suggest(word, words)}'
            for word in self._chosen
            if word not in words
        ]
        raise_if_any(problems)
        for section in ("network", "objective"):
            if self.sweep.base[section].custom is not None and f"{section}.name" in fixed:
                raise InputError(f"The table sets each row's {section}. Unset {section}.custom.")

    def _compare(self, name: str, fields: Fields, recipe: Fields) -> None:
        self._shortened |= fields[_EPOCHS] < recipe[_EPOCHS]
        changes = [
            f"{field}={spelt(value)} (recipe: {spelt(recipe[field])})"
            for field, value in fields.items()
            if field.startswith(_OF_RECIPE) and not field.startswith(_HARMLESS)
            if value != recipe[field]
        ]
        if changes:
            self._departures["; ".join(changes)].append(name)


def network_row(network: str, objective: str, gender: bool = False) -> tuple[str, dict[str, Any]]:
    """A run's name, and the fields that make it."""
    fields = {"network.name": network, "objective.name": objective, "network.gender_head": gender}
    return f"{network}-{objective}{'-gender' * gender}", {"method": "network", **fields}


def _words(name: str) -> set[str]:
    return {name, *name.split("-")}


def _fields(row: Fields, base: ConfigDict, typed: Collection[str]) -> dict[str, Any]:
    """Every field of a row's config."""
    fields = flatten(base)
    if row["method"] != "network":
        # So that a baseline is not run again for the sake of a network's setting.
        defaults = flatten(default_config())
        fields |= {name: defaults[name] for name in fields if name.startswith(_OF_NETWORKS)}
        # Its settings are chosen on the validation part, and it is then fitted on that too.
        if _VALIDATION not in typed:
            fields[_VALIDATION] = fields[_VALIDATION] or defaults[_VALIDATION]
        return fields | dict(row)
    own, wanted = (_training_recipe(f.get("network.name", base.network.name)) for f in ({}, row))
    if own != wanted:
        # A config's optimiser suits its own kind of network. Its other changes apply to both.
        fields |= {
            name: value
            for name, value in wanted.items()
            if name not in typed and (name.startswith("optimizer.") or fields[name] == own[name])
        }
    return fields | dict(row)


def _training_recipe(network: str) -> dict[str, Any]:
    config = loading.config("oulp_age_vgg16" if network == "vgg16" else "oulp_age")
    others = {name: config[name] for name in (_EPOCHS, "network.dropout")}
    return flatten(config.optimizer, "optimizer.") | others
