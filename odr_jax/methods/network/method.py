"""Turns a config and samples into a trained network."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from odr_jax import console
from odr_jax.constants import IMAGENET_MEAN, IMAGENET_SPREAD
from odr_jax.custom import name_of
from odr_jax.data.samples import FACE, GEI, Sample, ages_of, males_of
from odr_jax.errors import InputError
from odr_jax.evaluation.predictions import Predictions
from odr_jax.methods.interface import Fitted, Method, Rows
from odr_jax.methods.network import starting, weights
from odr_jax.methods.network.blueprint import Blueprint
from odr_jax.methods.network.model import NetworkModel
from odr_jax.methods.network.tracing import trace
from odr_jax.methods.pictures import inspect, picture_format
from odr_jax.methods.uncertainty import Calibration
from odr_jax.ordinal import RankScale
from odr_jax.storage import FORMAT_VERSION
from odr_jax.parallel import chunks, prefetch_map
from odr_jax.training import optimizers, processes
from odr_jax.training.augmentation import Augmentation
from odr_jax.training.batches import Batches, Examples
from odr_jax.training.devices import Devices, describe
from odr_jax.training.estimator import Estimator, Variables
from odr_jax.training.inference import Inference
from odr_jax.training.loop import Loop, Plan
from odr_jax.training.pictures import Remembered
from odr_jax.training.step import Trainer

# Mean and spread of the pixels. A GEI keeps its background at zero.
_NORMALISATION = {GEI: (0.0, 255.0), FACE: (127.5, 63.75)}
_MOST_PARAMETERS = 2 * 10**9  # 32 GB of training state on each device


class Pictured(NamedTuple):
    samples: Sequence[Sample]
    examples: Examples


class NetworkMethod(Method[Pictured]):
    def __init__(self, config: Any, modalities: tuple[str, ...]) -> None:
        self._image = picture_format(config, modalities)
        super().__init__(config, (self._image.modality,))
        self._start = starting.start_of(config)

    def prepare(self, samples: Sequence[Sample]) -> Pictured:
        from odr_jax.inputs.cache import PreparedPictures  # only this step needs TFDS

        self._require_sound_design(ages_of(samples))
        pictures = PreparedPictures(samples, self._image)
        self.faceless = pictures.faceless
        labels = ages_of(samples), males_of(samples)
        kept = Remembered(pictures, len(samples))
        return Pictured(samples, Examples(kept, *labels, np.arange(len(samples))))

    def check(self, prepared: Pictured, train: Rows, validation: Rows) -> None:
        RankScale.from_ages(prepared.examples.ages[train], **self.config.scale)

    def other_inputs(self, prepared: Pictured, train: Rows) -> dict[str, str]:
        blueprint, estimator = self._build_for(prepared.examples, train)
        digests = self._start.digests if self._start else {}
        if blueprint.is_custom:
            # Another JAX or release may trace the same code differently, so each has its digest.
            name = f"module or objective (JAX {jax.__version__}, format {FORMAT_VERSION})"
            digests[name] = trace(
                dataclasses.replace(estimator, precision="float32"), self._image.shape
            )
        return digests

    def fit(self, prepared: Pictured, train: Rows, validation: Rows, folder: Path) -> Fitted:
        config, devices = self.config, Devices.everywhere()
        blueprint, estimator = self._build_for(prepared.examples, train)
        console.say(f"Devices: {describe(devices)}")
        if config.network.gender_head and not estimator.gender_head:
            console.say("The training samples do not have both genders, so only age is learnt.")
        inference, ages = Inference(estimator.answer, devices.local), prepared.examples.ages

        def held_apart(variables: Variables) -> Predictions:
            model = NetworkModel(blueprint, estimator, variables, inference=inference)
            return self.predict(model, prepared, validation)

        def error(answers: Predictions) -> float:
            return float(np.abs(answers.age - ages[validation]).mean())

        validate = (lambda variables: error(held_apart(variables))) if len(validation) else None
        start = self._start
        initial = functools.partial(start.apply, blueprint, estimator) if start else None
        trainer, batches, plan = self._recipe(estimator, prepared.examples, train, devices)
        loop = Loop(trainer, batches, validate, plan, devices, folder, initial)
        variables, history = loop.run(self._image.shape)
        details: dict[str, Any] = {
            "history": history,
            "devices": str(devices),
            "jax": jax.__version__,
        }
        calibration = None
        if len(validation):
            answers = held_apart(variables)
            details["validation_mae"] = error(answers)
            calibration = Calibration.fit(answers, ages[validation], config.range.coverage)
        image, geis = inspect(self._image, prepared.samples, prepared.examples.pictures, train)
        blueprint = dataclasses.replace(blueprint, image=image, expects_gei=geis)
        return Fitted(
            NetworkModel(blueprint, estimator, variables, calibration, inference), details
        )

    def predict(self, model: NetworkModel, prepared: Pictured, rows: Rows) -> Predictions:
        parts = chunks(processes.share(rows), model.inference.chunk_size)
        images = prefetch_map(prepared.examples.pictures.__getitem__, parts)
        shown = console.progress(images, total=len(parts), desc="Predicting", unit="batch")
        return Predictions.concatenate(processes.joined(list(map(model.predict_pixels, shown))))

    def untrained(self, ages: Sequence[float]) -> NetworkModel:
        """The config's network with random weights, to time."""
        blueprint, estimator = self._build(np.array(ages), both_genders=True)
        init = jax.jit(estimator.init, static_argnums=1)
        return NetworkModel(blueprint, estimator, init(jax.random.key(0), self._image.shape))

    def _require_sound_design(self, ages: np.ndarray) -> None:
        """Finds what would stop training before the pictures are decoded."""
        blueprint, estimator = self._build(ages, both_genders=True)
        if (size := weights.count(estimator.shapes(self._image.shape))) > _MOST_PARAMETERS:
            raise InputError(
                f"This network has {size:,} parameters, and the limit is {_MOST_PARAMETERS:,}. "
                "Lower data.image_size, network.filters or network.hidden."
            )
        if self._start:
            self._start.leaves(blueprint, estimator)

    def _recipe(
        self, estimator: Estimator, examples: Examples, rows: Rows, devices: Devices
    ) -> tuple[Trainer, Batches, Plan]:
        config, train = self.config, self.config.train
        size, examples = min(train.batch_size, len(rows)), dataclasses.replace(examples, rows=rows)
        batches = Batches(examples, size, devices.padded(size), config.seed)
        plan = Plan(train.epochs, train.parallel, train.select == "best", train.checkpoint_seconds)
        return build_trainer(config, estimator, train.epochs * batches.per_epoch), batches, plan

    def _build_for(self, examples: Examples, train: Rows) -> tuple[Blueprint, Estimator]:
        both_genders = {0.0, 1.0} <= set(examples.males[train])
        return self._build(examples.ages[train], both_genders)

    def _build(self, ages: np.ndarray, both_genders: bool) -> tuple[Blueprint, Estimator]:
        sections = self.config.network, self.config.objective
        network, objective = (dict(s) | {"custom": name_of(s.custom)} for s in sections)
        network["gender_head"] = self.config.network.gender_head and both_genders
        if network["custom"] and network["precision"] == "auto":
            network["precision"] = "float32"  # a user's code may not take bfloat16
        scale = RankScale.from_ages(ages, **self.config.scale)
        pixels: Any = _NORMALISATION[self._image.modality]
        if network["name"] in starting.BACKBONES:
            pixels = IMAGENET_MEAN, IMAGENET_SPREAD
        blueprint = Blueprint(network, objective, scale, self._image, *pixels)
        return blueprint, blueprint.estimator(*(section.custom for section in sections))


def build_trainer(config: Any, estimator: Estimator, total_steps: int) -> Trainer:
    """A config's optimiser and augmentation around a network."""
    settings = config.optimizer
    decay_steps = max(1, settings.decay_epochs * total_steps // config.train.epochs)
    rate = optimizers.schedule(settings.schedule, settings.learning_rate, total_steps, decay_steps)
    optimizer = optimizers.optimizer(
        settings.name, rate, settings.beta1, settings.beta2, settings.weight_decay
    )
    return Trainer(estimator, optimizer, Augmentation(**config.augment), config.seed)
