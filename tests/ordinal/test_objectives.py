import math

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from odr_jax import ordinal, registry
from odr_jax.ordinal.objectives import Distributional, Headed

SCALE = ordinal.RankScale(first=10.0, step=2.0, count=3)  # ranks 10, 12, 14
CLASSES = jnp.log(jnp.array([[0.5, 0.25, 0.25]]))  # mean 11.5, variance 2.75
QUESTIONS = jnp.array([[math.log(3), 0.0]])  # probabilities 0.75 and 0.5
SPREAD = math.sqrt(8 / 3)
NEAR = math.exp(-0.5) / (1 + 2 * math.exp(-0.5))  # a Gaussian of 2 years, one rank away


@pytest.mark.parametrize(
    ("objective", "outputs", "loss", "age"),
    [
        (ordinal.Euclidean(), jnp.array([[1.5 / SPREAD]]), 2.25, 13.5),
        (ordinal.MAE(), jnp.array([[-3 / SPREAD]]), 3.0, 10.0),
        (ordinal.DEX(), CLASSES, math.log(4), 11.5),
        (ordinal.SquaredEMD(), CLASSES, 0.5**2 + 0.25**2, 11.5),
        (ordinal.MeanVariance(), CLASSES, math.log(4) + 0.2 * 0.25 / 2 + 0.05 * 2.75, 11.5),
        (
            ordinal.LabelDistribution(),
            CLASSES,
            NEAR * math.log(2 * NEAR * 4 * NEAR) + (1 - 2 * NEAR) * math.log(4 - 8 * NEAR),
            11.5,
        ),
        (ordinal.CrossEntropy(), QUESTIONS, math.log(4 / 3) + math.log(2), 12.0),
        (
            ordinal.ODL(),
            QUESTIONS,
            math.log(8 / 3) + 10 * (1 / (1 + math.exp(-0.25)) - 1 / (1 + math.exp(-1))) ** 2,
            12.0,
        ),
    ],
)
def test_loss_and_age_by_hand(objective, outputs, loss, age):
    assert objective.loss(outputs, jnp.array([12.0]), SCALE)[0] == pytest.approx(loss, rel=1e-5)
    assert objective.decode(outputs, SCALE)[0] == pytest.approx(age, rel=1e-5)


def test_corn_by_hand():
    outputs, corn = jnp.tile(QUESTIONS, (3, 1)), ordinal.CORN()
    expected = np.log([4, 8 / 3, 8 / 3])  # the youngest never reaches the second question
    np.testing.assert_allclose(corn.loss(outputs, jnp.array(SCALE.ranks), SCALE), expected, 1e-5)
    np.testing.assert_allclose(corn.exceedance(QUESTIONS, SCALE), [[0.75, 0.375]], 1e-5)


@pytest.mark.parametrize("name", ["coral", "corn"])
def test_value_and_gradient_equal_coral_pytorch(name):
    torch = pytest.importorskip("torch")
    layers, peer, data = (
        pytest.importorskip(f"coral_pytorch.{module}") for module in ("layers", "losses", "dataset")
    )
    random, scale = np.random.default_rng(0), ordinal.RankScale(0.0, 1.0, 12)
    objective, labels = registry.resolve(registry.OBJECTIVES[name])(), random.integers(0, 12, 40)
    outputs = random.normal(0, 2, (40, objective.num_outputs(scale))).astype("f4")
    biases = random.normal(0, 1, 11).astype("f4")

    theirs = torch.tensor(outputs, requires_grad=True)
    if name == "coral":
        layer = layers.CoralLayer(1, 12)
        layer.coral_weights.weight.data[:], layer.coral_bias.data = 1, torch.tensor(biases)
        value = peer.coral_loss(layer(theirs), data.levels_from_labelbatch(labels.tolist(), 12))
        divisor = len(labels)
    else:
        value = peer.corn_loss(theirs, torch.tensor(labels), 12)
        divisor = np.minimum(labels + 1, 11).sum()
    value.backward()

    def loss(outputs, biases):
        logits = objective.head({"biases": biases}, outputs) if name == "coral" else outputs
        return objective.loss(logits, jnp.array(labels, float), scale).sum() / divisor

    ours, grads = jax.value_and_grad(loss, (0, 1))(outputs, biases)
    np.testing.assert_allclose(ours, value.item(), 1e-5)
    np.testing.assert_allclose(grads[0], theirs.grad, atol=1e-6)
    if name == "coral":
        np.testing.assert_allclose(grads[1], layer.coral_bias.grad, atol=1e-6)


@pytest.mark.parametrize("name", registry.OBJECTIVES)
def test_minimising_the_loss_finds_the_ages(name):
    objective, scale = (
        registry.resolve(registry.OBJECTIVES[name])(),
        ordinal.RankScale(18.0, 1.0, 30),
    )
    ages, optimizer = jnp.array([24.0, 31.0, 40.0]), optax.adam(optax.cosine_decay_schedule(1, 300))

    def head(outputs):
        if isinstance(objective, Headed):
            return objective.head(objective.head_params(scale), outputs)
        return outputs

    loss = jax.value_and_grad(lambda outputs: objective.loss(head(outputs), ages, scale).sum())

    def step(_, state):
        updates, moments = optimizer.update(loss(state[0])[1], state[1])
        return state[0] + updates, moments

    @jax.jit
    def solve(start):
        best = head(jax.lax.fori_loop(0, 300, step, (start, optimizer.init(start)))[0])
        has_distribution = isinstance(objective, Distributional)
        exceedance = objective.exceedance(best, scale) if has_distribution else None
        extremes = [loss(start + 1e4 * (-1) ** jnp.arange(start.shape[1])[None])]
        return objective.decode(best, scale), exceedance, extremes

    found, exceedance, extremes = solve(jnp.zeros((3, objective.num_outputs(scale))))
    np.testing.assert_allclose(found, ages, atol=1 if name == "coral" else 0.3)  # fixed biases
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(extremes))
    if exceedance is not None:
        np.testing.assert_allclose(scale.decode(exceedance), found, atol=0.3)
