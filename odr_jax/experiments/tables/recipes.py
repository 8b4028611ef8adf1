"""The config behind each of the gait paper's rows, and where it leaves the paper's recipe."""

import collections
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ml_collections import ConfigDict

from odr_jax.configuration import loading
from odr_jax.configuration.fields import NEUTRAL, default_config
from odr_jax.configuration.names import flatten, spelt

Fields = Mapping[str, Any]

_EPOCHS, _VALIDATION = "train.epochs", "protocol.validation_fraction"
_OF_NETWORKS = ("scale.", "network.", "objective.", "optimizer.", "augment.", "train.", "weights.")
_OF_RECIPE = ("data.image_size", "data.alignment", "protocol.", *_OF_NETWORKS)
_HARMLESS = ("protocol.seed", *NEUTRAL)


def network_row(network: str, objective: str, gender: bool = False) -> tuple[str, dict[str, Any]]:
    """A run's name, and the fields that make it."""
    fields = {"network.name": network, "objective.name": objective, "network.gender_head": gender}
    return f"{network}-{objective}{'-gender' * gender}", {"method": "network", **fields}


def row_fields(row: Fields, base: ConfigDict, typed: Collection[str] = ()) -> dict[str, Any]:
    """Every field of a row's config. `typed` are those that the command line set."""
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


def departures(rows: Mapping[str, tuple[Fields, Fields]]) -> Iterator[str]:
    """How rows differ from the paper's, given the fields of each and those of its recipe."""
    if any(fields[_EPOCHS] < recipe[_EPOCHS] for fields, recipe in rows.values()):
        yield "The schedule is shorter than the paper's."
    alike = collections.defaultdict(list)
    for name, (fields, recipe) in rows.items():
        changes = [
            f"{field}={spelt(value)} (recipe: {spelt(recipe[field])})"
            for field, value in fields.items()
            if field.startswith(_OF_RECIPE) and not field.startswith(_HARMLESS)
            if value != recipe[field]
        ]
        if changes:
            alike["; ".join(changes)].append(name)
    for listed, names in alike.items():
        yield f"Departures from the recipe in {', '.join(names)}: {listed}."


def _training_recipe(network: str) -> dict[str, Any]:
    config = loading.config("oulp_age_vgg16" if network == "vgg16" else "oulp_age")
    others = {name: config[name] for name in (_EPOCHS, "network.dropout")}
    return flatten(config.optimizer, "optimizer.") | others
