"""Every config field: its default, the values that it allows, and the runs that use it.

docs/configs.md explains them.
"""

import math
import os
from collections.abc import Callable
from typing import Any, NamedTuple

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from odr_jax import constants, registry
from odr_jax.configuration.names import SEEDS, SWEPT, nest


class Rule(NamedTuple):
    allows: Callable[[Any], bool]
    wants: str


class Field(NamedTuple):
    """A type in place of a default makes a field that is empty until it is set."""

    default: Any
    rule: Rule = Rule(lambda value: value is not None, "set")
    needs: str = "any"
    """A run uses the field if it has one of these traits. `usage.traits` says which it has."""


def _number(low: float, high: float = math.inf) -> Rule:
    wants = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
    return Rule(lambda x: _is_number(x) and low <= x <= high, wants)


def _sizes(low: int, high: int, count: int | None = None) -> Rule:
    def allows(sizes: tuple) -> bool:
        whole = all(type(size) is int and low <= size <= high for size in sizes)
        return whole and len(sizes) == (count or len(sizes))

    return Rule(allows, f"{count or 'a list of'} whole numbers between {low} and {high}")


def _one_of(*choices: str) -> Rule:
    return Rule(choices.__contains__, " or ".join(choices))


def _some_of(*choices: str) -> Rule:
    def allows(names: tuple) -> bool:
        return len(names) > 0 and all(name in choices for name in names)

    return Rule(allows, f"some of {', '.join(choices)}")


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


_SEED = Rule(_number(0, 2**32 - 1).allows, "between 0 and 2**32 - 1")
_PATH = Rule(lambda path: isinstance(path, str | os.PathLike), "a path")
_POSITIVE = Rule(lambda x: _is_number(x) and x > 0, "above 0")
_BELOW_ONE = Rule(lambda x: _is_number(x) and 0 <= x < 1, "at least 0 and below 1")
_SHARE = Rule(lambda x: _is_number(x) and 0 < x < 1, "above 0 and below 1")
_ALL_POSITIVE = Rule(lambda xs: len(xs) > 0 and all(map(_POSITIVE.allows, xs)), "numbers above 0")
_RISING = Rule(
    lambda ages: _ALL_POSITIVE.allows(ages) and list(ages) == sorted(set(ages)),
    "the rising ages, above 0, at which one interval ends and the next begins",
)
_NAMES = Rule(lambda names: all(isinstance(name, str) for name in names), "column names")
_MODALITIES = _some_of(*registry.MODALITIES)
_SEEDS = Rule(_sizes(0, 2**32 - 1).allows, "whole numbers between 0 and 2**32 - 1")
_PROTOCOLS = ("hold_out", "k_fold", "leave_one_out", "random_k_fold")

FIELDS = {
    "seed": Field(0, _SEED, needs="network parafac2 svr gpr random"),
    "method": Field("network", _one_of(*registry.METHODS)),
    "data.path": Field(object, _PATH, needs="files"),
    "data.layout": Field("manifest", needs="files"),
    "data.simulated_subjects": Field(int, _number(3, 200_000), needs="simulated"),
    "data.modalities": Field(tuple, _MODALITIES),
    "data.required": Field(tuple, _MODALITIES),
    "data.views": Field(tuple, _sizes(0, 360), needs="ou_mvlp"),
    "data.alignment": Field("eyes", _one_of(*constants.ALIGNMENTS), needs="face"),
    "data.image_size": Field(
        constants.GEI_SIZE, _sizes(constants.SMALLEST_SIDE, 1024, count=2), needs="network svr gpr"
    ),
    "data.one_row_per_subject": Field(False, needs="files"),
    "data.gender_codes": Field(str, needs="files"),
    "data.age_intervals": Field(tuple, _RISING),
    "data.interval_count": Field(10, _number(2, 100), needs="learnt_intervals"),
    "data.noise": Field(object, _PATH, needs="speech"),
    "data.noise_snr": Field(10.0, _number(-40, 100), needs="noise"),
    "protocol.name": Field("hold_out", _one_of(*_PROTOCOLS), needs=" ".join(_PROTOCOLS)),
    "protocol.own_split": Field(False, needs="own_split k_fold leave_one_out random_k_fold"),
    "protocol.folds": Field(5, _number(2), needs="k_fold random_k_fold"),
    "protocol.test_fraction": Field(0.2, _SHARE, needs="drawn_test"),
    "protocol.validation_fraction": Field(0.1, _BELOW_ONE, needs="drawn_validation"),
    "protocol.seed": Field(0, _SEED),
    "scale.step": Field(1.0, _number(0.01), needs="network ridge"),
    "scale.youngest": Field(float, _number(0, constants.OLDEST_AGE), needs="network ridge"),
    "scale.oldest": Field(float, _number(0, constants.OLDEST_AGE), needs="network ridge"),
    # Which of these two sections' fields are used is for the module and the objective to say.
    "network.name": Field("glcnn", _one_of(*registry.NETWORKS)),
    "network.custom": Field(object),
    "network.pretrained": Field(True),
    "network.precision": Field("auto", _one_of("auto", "float32", "bfloat16")),
    "network.filters": Field(constants.FILTERS, _sizes(1, 2048, count=3)),
    "network.kernel_sizes": Field(constants.KERNEL_SIZES, _sizes(1, 31, count=3)),
    "network.hidden": Field(constants.HIDDEN, _sizes(1, 16384)),
    "network.dropout": Field(constants.DROPOUT, _BELOW_ONE),
    "network.slope": Field(constants.LEAKY_SLOPE, _BELOW_ONE),
    "network.activate_outputs": Field(False),
    "network.gender_head": Field(True),
    "network.mirror": Field(False),
    "network.fast": Field(True),
    "objective.name": Field("odl", _one_of(*registry.OBJECTIVES)),
    "objective.custom": Field(object),
    "objective.emd_weight": Field(constants.EMD_WEIGHT, _number(0)),
    "objective.mean_weight": Field(constants.MEAN_WEIGHT, _number(0)),
    "objective.variance_weight": Field(constants.VARIANCE_WEIGHT, _number(0)),
    "objective.label_spread": Field(constants.LABEL_SPREAD, _POSITIVE),
    "objective.gender_weight": Field(constants.GENDER_WEIGHT, _POSITIVE),
    "optimizer.name": Field("adamw", _one_of("adam", "adamw", "sgd"), needs="network"),
    "optimizer.learning_rate": Field(6e-4, _POSITIVE, needs="network"),
    "optimizer.schedule": Field(
        "one_cycle", _one_of("constant", "one_cycle", "step"), needs="network"
    ),
    "optimizer.decay_epochs": Field(15, _number(1), needs="step"),
    "optimizer.beta1": Field(0.9, _BELOW_ONE, needs="network"),
    "optimizer.beta2": Field(0.999, _BELOW_ONE, needs="adam adamw"),
    "optimizer.weight_decay": Field(0.05, _number(0), needs="network"),
    "augment.mirror": Field(False, needs="network"),
    "augment.shift": Field(0.0, _number(0, 0.5), needs="network"),
    "augment.zoom": Field(0.0, _number(0, 0.5), needs="network"),
    "augment.brightness": Field(0.0, _BELOW_ONE, needs="network"),
    "train.epochs": Field(10, _number(1), needs="network"),
    "train.batch_size": Field(64, _number(1), needs="network"),
    "train.init_from": Field(object, _PATH, needs="network"),
    "train.parallel": Field("jit", _one_of("jit", "pmap"), needs="network"),
    "train.select": Field("best", _one_of("best", "last"), needs="network"),
    "train.checkpoint_seconds": Field(300.0, _number(0), needs="network"),
    "parafac2.rank": Field(int, _number(1), needs="parafac2"),
    "parafac2.rankings": Field(tuple, _MODALITIES, needs="parafac2"),
    "parafac2.restarts": Field(0, _number(0, 100), needs="parafac2"),
    "svm.years": Field("interval", _one_of("interval", "regression"), needs="svm parafac2"),
    "svm.costs": Field((1.0, 4.0, 16.0, 64.0), _ALL_POSITIVE, needs="svm parafac2 svr"),
    "svm.epsilons": Field((0.1, 0.4), _ALL_POSITIVE, needs="regression svr"),
    "nystroem.landmarks": Field(2000, _number(2, 10_000), needs="svr gpr"),
    "ridge.features": Field(
        ("pixels", "bif", "cortical"), _some_of(*registry.ENCODERS), needs="ridge"
    ),
    "ridge.mirror": Field(True, needs="face_encoder"),
    **{f"weights.{name}": Field(object, _PATH, needs=name) for name in registry.WEIGHTS},
    "range.coverage": Field(0.9, _number(0.6, 0.99), needs="network ridge"),
    SWEPT: Field(tuple, needs=""),
    SEEDS: Field(tuple, _SEEDS, needs=""),
    "report.group_by": Field(tuple, _NAMES),
    "report.faces": Field(False),
    "report.threshold": Field(constants.THRESHOLD, _number(1, constants.OLDEST_AGE)),
}

NEUTRAL = (
    "network.fast",
    "train.parallel",
    "train.checkpoint_seconds",
    "weights.",
    "protocol.own_split",
)
"""The starts of the names that change no model. Weights and splits are known by content."""


def default_config() -> ConfigDict:
    """A locked config with every field at its default."""
    defaults = {
        name: placeholder(default) if isinstance(default, type) else default
        for name, (default, *_) in FIELDS.items()
    }
    return ConfigDict(nest(defaults)).lock()


def field_type(name: str) -> type:
    default = FIELDS[name].default
    return default if isinstance(default, type) else type(default)
