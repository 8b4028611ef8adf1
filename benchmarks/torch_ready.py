"""What a `transformers` user would write for `odr predict ready`: the same weights and heads.

    python -m benchmarks.torch_ready OUT.csv FILE ...

The encoders run at their published settings, 224 pixels and 30 s, and only as deep as the heads
read. They run in bfloat16 if the processor has it. Nothing is screened, and JAX is not imported.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import transformers
from torch.nn import functional

from benchmarks import timing
from odr_jax import registry
from odr_jax.features import waveforms
from odr_jax.inputs import Input
from odr_jax.inputs.face import Face
from odr_jax.inputs.speech import Speech
from odr_jax.methods import saving
from odr_jax.methods.ridge.spec import RidgeSpec
from odr_jax.parallel import chunks

DTYPE = torch.bfloat16 if timing.has_bfloat16() else torch.float32
BATCH, RATE = 8, 16_000

Encode = Callable[[list[Path]], torch.Tensor]


def faces(settings: dict) -> Encode:
    model = _load(transformers.SiglipVisionModel, "siglip")
    face = Face.of(**settings | {"height": 224, "width": 224})

    def encode(files: list[Path]) -> torch.Tensor:
        crops = torch.tensor(np.array([face.load(Input(file)).values for file in files]))
        found = model((crops.permute(0, 3, 1, 2) / 127.5 - 1).to(DTYPE), output_hidden_states=True)
        grid = functional.layer_norm(found.hidden_states[10], [768]).unflatten(1, (14, 14))
        cells = grid[:, 3:11, 3:11].unflatten(2, (2, 4)).unflatten(1, (2, 4)).mean((2, 4))
        parts = map(functional.normalize, (found.pooler_output, cells.flatten(1)))
        return torch.hstack([weight * part for weight, part in zip((1, 0.7), parts, strict=True)])

    return encode


def voices(settings: dict) -> Encode:
    model = _load(transformers.WhisperModel, "whisper").encoder
    model.layers, model.layer_norm = model.layers[:8], torch.nn.Identity()
    speech, extract = Speech.of(**settings), transformers.WhisperFeatureExtractor()

    def one(file: Path) -> torch.Tensor:
        samples, rate = speech.load(Input(file)).values
        wave = 0.05 * waveforms.resample(samples, rate, RATE)
        spectra = extract(wave, sampling_rate=RATE, return_tensors="pt").input_features
        layers = model(spectra.to(DTYPE), output_hidden_states=True).hidden_states
        states = torch.cat(layers[2::2])[:, : len(wave) // 320]
        return functional.normalize(torch.hstack([states.mean(1), states.std(1)])).flatten()

    return lambda files: torch.stack(list(map(one, files)))


def _load(kind: type, name: str) -> torch.nn.Module:
    file = registry.WEIGHTS[name].file
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return kind.from_pretrained(file.repository, revision=file.revision, dtype=DTYPE).eval()


@torch.inference_mode()
def main(out: Path, *files: Path) -> None:
    saved = saving.read_description(saving.READY_FOLDER)
    spec, variables = RidgeSpec.restore(saved["spec"], saving.read_variables(saving.READY_FOLDER))
    name, build = ("whisper", voices) if Speech.accepts(files[0]) else ("siglip", faces)
    encode = build(saved["preprocessor"]["pipelines"][name]["modality"])
    vectors = functional.normalize(torch.cat(list(map(encode, chunks(files, BATCH)))).float())
    ages = spec.predict(variables, {name: vectors.numpy()}).age
    out.write_text("id,predicted_age\n" + "".join(map("{},{}\n".format, files, ages)))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
