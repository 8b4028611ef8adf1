"""Write a trained network as an ONNX file."""

import argparse

from odr_jax.cli.options import add_run, custom_parts, path
from odr_jax.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser, "a trained network")
    parser.add_argument("--out", metavar="FILE", type=path, required=True, help="such as age.onnx")


def run(options: argparse.Namespace) -> None:
    from odr_jax import console
    from odr_jax.methods import saving

    method = saving.read_description(saving.model_folder(options.folder))["method"]
    if method != "network":
        raise InputError(
            f"{options.folder} holds a {method} model, and only a network can be exported. "
            'Use `odr predict` or odr_jax.load, or train with a config whose method is "network".'
        )
    try:
        from odr_jax.methods.network import onnx_export
    except ModuleNotFoundError as error:
        raise InputError(
            f'Export needs the onnx extra ({error}). Install it: pip install "odr-jax[onnx]"'
        ) from error
    model = saving.load(options.folder, **custom_parts(options))
    outputs = onnx_export.write(model, options.out)
    if model.card.simulated:
        console.say("This model was trained on simulated walkers.")
    shape = ", ".join(map(str, model.preprocessor.shape))
    console.say(
        f"Wrote {options.out}. Input: {onnx_export.INPUT}, uint8 [batch, {shape}]. "
        f"Outputs: {', '.join(outputs)}."
    )
