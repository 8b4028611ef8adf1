"""Turns a config and examples into a trained network."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from odr_jax import console, data, training
from odr_jax.constants import FACE
from odr_jax.data import Dataset, Examples
from odr_jax.data.splits import Split
from odr_jax.errors import InputError
from odr_jax.inputs import Preprocessor
from odr_jax.methods.calibration import Calibration
from odr_jax.methods.interface import Fit, Method, picture_preprocessor
from odr_jax.methods.network import parts, probing
from odr_jax.methods.network.spec import NetworkSpec, count_parameters
from odr_jax.methods.network.warm_start import warm_start_of
from odr_jax.ordinal import RankScale
from odr_jax.scores import Scores, Variables
from odr_jax.training import multihost, optimizers, precision
from odr_jax.training.devices import Devices
from odr_jax.training.idle_gpus import describe
from odr_jax.training.inference import concatenate
from odr_jax.training.loop import Loop
from odr_jax.training.validation import Validation

# The pixels' mean and standard deviation. Other pictures keep their background at zero.
_FACE_PIXELS, _OTHER_PIXELS = (127.5, 63.75), (0.0, 255.0)
_MOST_PARAMETERS = 2 * 10**9  # 32 GB of training state on each device


def fit(
    config: Any, preprocessor: Preprocessor, examples: Examples, split: Split, folder: Path
) -> Fit:
    train, devices = examples.dataset[split.train], Devices.everywhere(config.train.parallel)
    spec = _spec_for(config, preprocessor, train)
    console.say(f"Devices: {describe(devices)}")
    if config.network.gender_head and not spec.network["gender_head"]:
        console.say("The training samples do not have both genders, so only age is learnt.")

    size, epochs, seed = config.train.batch_size, config.train.epochs, config.seed
    batches = data.batches(
        train, preprocessor, size, epochs=epochs, seed=seed, devices=len(devices)
    )
    validation = _validation(spec, examples, split.validation) if len(split.validation) else None
    warm_start = warm_start_of(config)
    variables, progress = Loop(
        *compiled_steps(config, spec, len(batches), devices),
        batches,
        validation,
        devices,
        folder,
        keep_best=config.train.select == "best",
        checkpoint_seconds=config.train.checkpoint_seconds,
        warm_start=functools.partial(warm_start.apply, spec) if warm_start else None,
    ).run()

    details: dict[str, Any] = {"history": progress.history, "devices": str(devices)}
    details["jax"] = jax.__version__
    if validation is None:
        return Fit(spec, variables, details)
    scores = validation.predict(variables)
    details |= validation.error(scores)
    unchosen = progress.cross_fitted or scores._asdict()  # the last epoch is nobody's choice
    calibration = Calibration.fit(
        unchosen.get("exceedance"),
        unchosen["age"],
        validation.age_bounds,
        spec.scale,
        train.closed_bounds,
        config.range.coverage,
    )
    (modality,) = preprocessor.modalities
    return Fit(spec, variables, details, {modality: calibration} if calibration else {})


def check(config: Any, preprocessor: Preprocessor, dataset: Dataset, split: Split) -> None:
    spec = _spec_for(config, preprocessor, dataset[split.train])
    if (size := count_parameters(spec.shapes)) > _MOST_PARAMETERS:
        raise InputError(
            f"This network has {size:,} parameters, and the limit is {_MOST_PARAMETERS:,}. "
            "Lower data.image_size, network.filters or network.hidden."
        )
    if spec.is_custom:
        probing.check_shapes(spec.plain())
    if warm_start := warm_start_of(config):
        warm_start.leaves(spec)


def fingerprint(
    config: Any, preprocessor: Preprocessor, dataset: Dataset, split: Split
) -> dict[str, Any]:
    spec, warm_start = _spec_for(config, preprocessor, dataset[split.train]), warm_start_of(config)
    probed = {"module or objective": probing.probe(spec)} if spec.is_custom else {}
    return probed | (warm_start.digests if warm_start else {})


NETWORK = Method(picture_preprocessor, fit, check, fingerprint)


def build_spec(
    config: Any, preprocessor: Preprocessor, ages: Any, both_genders: bool = True
) -> NetworkSpec:
    """The config's network for training samples of these ages."""
    network, objective = parts.sections(config)
    network["gender_head"] = network["gender_head"] and both_genders
    network["precision"] = precision.resolved(network["precision"])  # the saved model keeps it
    pixels: Any = _FACE_PIXELS if FACE in preprocessor.modalities else _OTHER_PIXELS
    backbone = parts.BACKBONES.get(network["name"])
    mean, std = backbone.pixels if backbone else pixels
    scale = RankScale.from_ages(np.asarray(ages), **config.scale)
    custom = {"module": config.network.custom, "objective": config.objective.custom}
    return NetworkSpec(network, objective, scale, preprocessor.shape, mean, std, custom=custom)


def compiled_steps(
    config: Any, spec: NetworkSpec, total_steps: int, devices: Devices
) -> tuple[Callable, Callable]:
    """`init_state()` and `train_step(state, batch)` on the devices, with the config's recipe."""
    settings = config.optimizer
    decay_steps = max(1, settings.decay_epochs * total_steps // config.train.epochs)
    rate = optimizers.schedule(settings.schedule, settings.learning_rate, total_steps, decay_steps)
    optimizer = optimizers.optimizer(
        settings.name, rate, settings.beta1, settings.beta2, settings.weight_decay
    )
    make_step = functools.partial(
        training.make_train_step,
        *spec.parts,
        optimizer,
        **spec.options,
        gender_weight=spec.objective["gender_weight"],
        augment=training.Augmentation(**config.augment),
        seed=config.seed,
    )
    # With the seed as an argument, every seed finds one program in the compilation cache.
    init = functools.partial(training.init_state, *spec.parts, optimizer, spec.inputs(1))
    init_state = devices.initialising(init)
    return lambda: init_state(seed=np.uint32(config.seed)), devices.training(make_step)


def _spec_for(config: Any, preprocessor: Preprocessor, train: Dataset) -> NetworkSpec:
    return build_spec(
        config, preprocessor, train.closed_bounds, both_genders={0.0, 1.0} <= set(train.males)
    )


def _validation(spec: NetworkSpec, examples: Examples, rows: np.ndarray) -> Validation:
    (inputs,), dataset = examples.arrays.values(), examples.dataset

    def predict(variables: Variables) -> Scores:
        def score(pixels: np.ndarray) -> Scores:
            return spec.inference(variables, pixels)._replace(outputs=None, features=None)

        return concatenate(multihost.map_rows(score, inputs.__getitem__, rows, spec.chunk_size))

    return Validation(predict, dataset.age_bounds[rows], dataset.people[rows])
