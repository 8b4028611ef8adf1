"""Draws the README's picture from a run of gait_demo, on walkers that it was not trained on.

    odr train --config=gait_demo --workdir=runs/demo
    python docs/picture.py runs/demo docs/walkers.png

The walkers are chosen by their true age alone.
"""

import io
import sys

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import odr_jax
from odr_jax.data.walkers import simulate
from odr_jax.figures.canvas import BASELINE, INK, MODEL, PALE

AGES = (4, 10, 17, 26, 38, 52, 68)


def main(run: str, out: str) -> None:
    crowd = list(simulate(200, seed=0))
    walkers = [min(crowd, key=lambda walker: abs(walker.age - age)) for age in AGES]
    model = odr_jax.load(run)
    answers = model.predict(np.stack([walker.gei for walker in walkers]))

    figure = Figure(figsize=(8, 3), layout="constrained")
    title = f"Simulated walkers: estimated age, {model.coverage:.0%} range and distribution"
    figure.suptitle(title, size=11)
    pictures, curves = figure.subplots(2, len(walkers), height_ratios=(3.2, 1))
    for row, walker in enumerate(walkers):
        age, low, high = answers.age[row], answers.age_low[row], answers.age_high[row]
        pictures[row].imshow(walker.gei, cmap="gray")
        pictures[row].set_axis_off()
        axes, chances = curves[row], answers.distribution[row]
        years = np.arange(len(chances))
        axes.fill_between(years, chances, color=PALE, linewidth=0)
        axes.plot(years, chances, color=MODEL, linewidth=0.8)
        axes.axvline(walker.age, color=INK, linewidth=1, linestyle=":")
        axes.set(xlim=(0, 90), ylim=(0, None), xticks=(0, 40, 80), yticks=())
        axes.spines[["top", "left", "right"]].set_visible(False)
        axes.tick_params(labelsize=7, colors=BASELINE, length=2, pad=1)
        axes.set_title(f"{age:.0f} ({low:.0f}–{high:.0f})", size=10, color=MODEL, weight="bold")
        axes.set_xlabel(f"true: {walker.age}", size=9, labelpad=2)

    png = io.BytesIO()
    figure.savefig(png, dpi=170)
    Image.open(png).convert("RGB").quantize(128).save(out, optimize=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
