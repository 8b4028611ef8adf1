"""Which of a config's fields have a say in a run."""

import json
from collections.abc import Iterator
from typing import Any

from ml_collections import ConfigDict

from odr_jax import registry
from odr_jax.configuration.fields import FIELDS
from odr_jax.constants import GEI, SPEECH, TEST, VALIDATION
from odr_jax.data import Dataset, layouts

_OF_PARTS = ("network.", "objective.")


def used_settings(config: ConfigDict, dataset: Dataset | None = None) -> dict[str, Any]:
    """The fields that a run uses, by dotted name, as JSON would give them back.

    The dataset settles what depends on its modalities and on a split of its own. Without it, a
    field counts as used if some data would use it.
    """
    present = set(traits(config, dataset))
    used = {
        name: config[name]
        for name, field in FIELDS.items()
        if not name.startswith(_OF_PARTS) and not present.isdisjoint(field.needs.split())
    }
    if config.method == "network":
        from odr_jax.methods.network import parts  # brings JAX

        used |= parts.used_settings(config)
    return json.loads(json.dumps(used))


def traits(config: ConfigDict, dataset: Dataset | None) -> Iterator[str]:
    """The words for a run that the fields' `needs` refer to."""
    data = config.data
    yield "any"
    yield from ["simulated"] if data.path is None else ["files", layouts.of(data.path, data.layout)]
    yield from _protocol_traits(config.protocol, set() if dataset is None else set(dataset.parts))

    modalities = set(data.modalities or registry.MODALITIES)
    if dataset is not None:
        modalities = {name for name in modalities if dataset.has(name).any()}
    elif data.path is None and data.simulated_subjects:
        modalities &= {GEI}
    yield from _method_traits(config, modalities)


def _protocol_traits(protocol: ConfigDict, marked: set[str]) -> Iterator[str]:
    holds_out = protocol.name == "hold_out"
    own_split = not holds_out and protocol.own_split and TEST in marked
    yield "own_split" if own_split else protocol.name
    if holds_out and TEST not in marked:
        yield "drawn_test"
    if not ((holds_out or own_split) and VALIDATION in marked):
        yield "drawn_validation"


def _method_traits(config: ConfigDict, modalities: set[str]) -> Iterator[str]:
    method = config.method
    yield method
    if method in ("parafac2", "svm", "random") and config.data.age_intervals is None:
        yield "learnt_intervals"
    if method == "random":  # it looks at no input
        return
    if method in ("network", "svr", "gpr"):
        modalities = modalities - {SPEECH}
    yield from modalities
    if SPEECH in modalities and config.data.noise is not None:
        yield "noise"

    if method == "network":
        yield from (config.optimizer.name, config.optimizer.schedule)
        if config.network.pretrained and config.train.init_from is None:
            yield config.network.name
    elif method == "ridge":
        for name in config.ridge.features:
            if (modality := registry.ENCODERS[name].modality) in modalities:
                yield from (name, f"{modality}_encoder")
    elif method in ("parafac2", "svm"):
        yield config.svm.years
