"""Turns a config and samples into a trained network."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from odr_jax import console
from odr_jax.custom import name_of
from odr_jax.data.crops import learn_crops
from odr_jax.data.image_format import ImageFormat
from odr_jax.data.samples import FACE, GEI, SPEECH, Sample, ages_of, males_of
from odr_jax.data.screening import looks_like_gei
from odr_jax.errors import InputError
from odr_jax.evaluation.predictions import Predictions
from odr_jax.methods.interface import Fitted, Method, Rows
from odr_jax.methods.network import weights
from odr_jax.methods.network.blueprint import Blueprint
from odr_jax.methods.network.model import NetworkModel
from odr_jax.methods.network.tracing import trace
from odr_jax.ordinal import RankScale
from odr_jax.streams import chunks, map_ahead
from odr_jax.training import optimizers
from odr_jax.training.augmentation import Augmentation
from odr_jax.training.batches import Batches, Examples
from odr_jax.training.devices import Devices, describe
from odr_jax.training.estimator import Estimator, Variables
from odr_jax.training.inference import Inference
from odr_jax.training.loop import Loop, Plan
from odr_jax.training.step import Trainer

# Mean and spread of the pixels. A GEI keeps its background at zero.
_NORMALISATION = {GEI: (0.0, 255.0), FACE: (127.5, 63.75)}
_PICTURES_INSPECTED = 100
_MOST_PARAMETERS = 2 * 10**9  # 32 GB of training state on each device


class Pictured(NamedTuple):
    samples: Sequence[Sample]
    examples: Examples


class NetworkMethod(Method[Pictured]):
    def __init__(self, config: Any, modalities: tuple[str, ...]) -> None:
        pictures = tuple(name for name in modalities if name != SPEECH)
        if len(pictures) != 1:
            raise InputError(
                f"A network takes either gei or face, and the data has {' and '.join(modalities)}. "
                "Choose with data.modalities, or use a config such as bimodal_parafac2."
            )
        if config.data.noise is not None:
            raise InputError("data.noise is mixed into speech, which a network does not take.")
        super().__init__(config, pictures)
        height, width = config.data.image_size
        if pictures == (GEI,):
            self._image = ImageFormat(GEI, height, width, channels=1)
        else:
            self._image = ImageFormat(FACE, height, width, 3, config.data.alignment)

    def prepare(self, samples: Sequence[Sample]) -> Pictured:
        from odr_jax.data.prepared import PreparedPictures  # only this step needs TFDS

        pictures = PreparedPictures(samples, self._image)
        self.faceless = pictures.faceless
        rows = np.arange(len(samples))
        return Pictured(samples, Examples(pictures, ages_of(samples), males_of(samples), rows))

    def check(self, prepared: Pictured, train: Rows, validation: Rows) -> None:
        RankScale.from_ages(prepared.examples.ages[train], **self.config.scale)

    def other_inputs(self, prepared: Pictured, train: Rows) -> dict[str, str]:
        blueprint, estimator = self._build_for(prepared.examples, train)
        if (size := weights.count(estimator.shapes(self._image.shape))) > _MOST_PARAMETERS:
            raise InputError(
                f"This network has {size:,} parameters, and the limit is {_MOST_PARAMETERS:,}. "
                "Lower data.image_size, network.filters or network.hidden."
            )
        if not blueprint.is_custom:
            return {}
        # Another version of JAX may trace the same code differently, so each has its own digest.
        return {f"module or objective (JAX {jax.__version__})": trace(estimator, self._image.shape)}

    def fit(self, prepared: Pictured, train: Rows, validation: Rows, folder: Path) -> Fitted:
        config, devices = self.config, Devices()
        blueprint, estimator = self._design(prepared, train)
        console.say(f"Devices: {describe(devices)}")
        if config.network.gender_head and not estimator.gender_head:
            console.say("The training samples do not have both genders, so only age is learnt.")
        inference = Inference(estimator.answer, devices)

        def validate(variables: Variables) -> float:
            model = NetworkModel(blueprint, estimator, variables, inference)
            errors = (
                self.predict(model, prepared, validation).age - prepared.examples.ages[validation]
            )
            return float(np.abs(errors).mean())

        size = min(config.train.batch_size, len(train))
        examples = dataclasses.replace(prepared.examples, rows=train)
        batches = Batches(examples, size, devices.padded(size), config.seed)
        trainer = build_trainer(config, estimator, config.train.epochs * batches.per_epoch)
        plan = Plan(
            config.train.epochs,
            config.train.parallel,
            keep_best=config.train.select == "best",
            checkpoint_seconds=config.train.checkpoint_seconds,
        )
        loop = Loop(trainer, batches, validate if len(validation) else None, plan, devices, folder)
        variables, history = loop.run(self._image.shape)
        details = {"history": history, "devices": str(devices), "jax": jax.__version__}
        if len(validation):
            details["validation_mae"] = validate(variables)
        return Fitted(NetworkModel(blueprint, estimator, variables, inference), details)

    def predict(self, model: NetworkModel, prepared: Pictured, rows: Rows) -> Predictions:
        parts = chunks(rows, model.inference.chunk_size)
        images = map_ahead(prepared.examples.pictures.__getitem__, parts)
        shown = console.progress(images, total=len(parts), desc="Predicting", unit="batch")
        return Predictions.concatenate([model.predict_pixels(chunk) for chunk in shown])

    def untrained(self, ages: Sequence[float]) -> NetworkModel:
        """The config's network with its initial weights, to time."""
        blueprint, estimator = self._build(np.array(ages), both_genders=True)
        init = jax.jit(estimator.init, static_argnums=1)
        return NetworkModel(blueprint, estimator, init(jax.random.key(0), self._image.shape))

    def _design(self, prepared: Pictured, train: Rows) -> tuple[Blueprint, Estimator]:
        """The network that these training rows call for."""
        blueprint, estimator = self._build_for(prepared.examples, train)
        inspected, image = train[:: -(-len(train) // _PICTURES_INSPECTED)], self._image
        if image.modality == GEI:
            walkers = np.mean(list(map(looks_like_gei, prepared.examples.pictures[inspected])))
            blueprint = dataclasses.replace(blueprint, expects_gei=bool(walkers > 0.98))
        elif image.alignment == "none":
            crops = learn_crops([prepared.samples[row] for row in inspected], image)
            blueprint = dataclasses.replace(
                blueprint, image=dataclasses.replace(image, crops=crops)
            )
        return blueprint, estimator

    def _build_for(self, examples: Examples, train: Rows) -> tuple[Blueprint, Estimator]:
        both_genders = {0.0, 1.0} <= set(examples.males[train])
        return self._build(examples.ages[train], both_genders)

    def _build(self, ages: np.ndarray, both_genders: bool) -> tuple[Blueprint, Estimator]:
        sections = self.config.network, self.config.objective
        network, objective = (dict(s) | {"custom": name_of(s.custom)} for s in sections)
        network["gender_head"] = self.config.network.gender_head and both_genders
        scale = RankScale.from_ages(ages, **self.config.scale)
        mean, spread = _NORMALISATION[self._image.modality]
        blueprint = Blueprint(network, objective, scale, self._image, mean, spread)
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
