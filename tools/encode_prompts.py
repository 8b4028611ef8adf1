"""Encodes captions of every age and gender with SigLIP's text tower, for `methods.ridge.prompts`.

    python -m tools.encode_prompts

It needs the `benchmark` extra, and no data. A saved model keeps the prompts of its own fit.
"""

import huggingface_hub
import numpy as np
import tokenizers
import torch
import transformers

from odr_jax import registry
from odr_jax.methods.ridge import prompts

CAPTIONS = (
    "a photo of a {age} year old {person}.",
    "an old photo of a {age} year old {person}",
    "{age} year old {gender}",
)
WORDS = {"female": ("girl", "woman"), "male": ("boy", "man")}
ADULT = 18
SHARPNESS = 65  # below SigLIP's own 117, since a ridge starts better from a wider distribution
TOKENS, PADDING = 64, 1  # as it was trained


def main() -> None:
    file = registry.WEIGHTS["siglip"].file
    place = {"revision": file.revision}
    tokenizer = tokenizers.Tokenizer.from_file(
        huggingface_hub.hf_hub_download(file.repository, "tokenizer.json", **place)
    )
    tokenizer.enable_padding(length=TOKENS, pad_id=PADDING)
    tower = transformers.SiglipModel.from_pretrained(file.repository, **place).text_model

    @torch.inference_mode()
    def encode(caption: str, gender: str) -> np.ndarray:
        texts = [
            caption.format(age=age, gender=gender, person=WORDS[gender][age >= ADULT])
            for age in prompts.AGES.tolist()
        ]
        tokens = torch.tensor([text.ids for text in tokenizer.encode_batch(texts)])
        return _unit(tower(tokens).pooler_output.numpy())

    mean = np.mean([[encode(caption, gender) for gender in WORDS] for caption in CAPTIONS], axis=0)
    np.save(prompts.FILE, (SHARPNESS * _unit(mean)).astype(np.float16))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


if __name__ == "__main__":
    main()
