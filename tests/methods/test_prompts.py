import numpy as np
import pytest
from sklearn.linear_model import Ridge

from odr_jax import registry
from odr_jax.data import Dataset, Examples, Sample
from odr_jax.inputs.pipeline import Pipeline
from odr_jax.methods.ridge import prompts
from odr_jax.methods.ridge.fit import solve
from odr_jax.methods.ridge.spec import Blend, RidgeSpec
from odr_jax.ordinal import RankScale

SCALE = RankScale(first=10.0, step=1.0, count=51)
# A vector's angle is its age, and its third value its gender.
ANGLES = np.radians(prompts.AGES)
PROMPTS = np.array([np.c_[400 * np.cos(ANGLES), 400 * np.sin(ANGLES), [x] * 90] for x in (-20, 20)])


def examples(count, seed, informative=True):
    random = np.random.default_rng(seed)
    ages, males = random.integers(10, 61, count), np.arange(count) % 2
    looks = np.radians(ages if informative else random.permutation(ages))
    others = np.c_[ages / 10 * (not informative), random.normal(0, 0.3, (count, 40))]
    vectors = np.c_[np.cos(looks), np.sin(looks), 0.2 * males - 0.1, others].astype("f4")
    people = (
        Sample(str(n), {}, str(n), age, ["female", "male"][male])
        for n, (age, male) in enumerate(zip(ages, males, strict=True))
    )
    return Examples(Dataset.from_samples(people), {"siglip": vectors}, {})


def ages(solution, given):
    spec = RidgeSpec(SCALE, {"face": Blend({"siglip": 1.0}, {}, 1.0, np.zeros(50))})
    return spec.predict({"params": {"siglip": solution.params}}, given.arrays).age


def test_outputs_by_hand():
    captions = np.full((2, 90, 2), [-99.0, 0])
    captions[0, 19, 0], captions[1, 39, 0] = np.log([1, 3])  # a woman of 20, and a man of 40
    (found,) = prompts.outputs(captions, np.array([[5.0, 0, 7]]), SCALE)
    np.testing.assert_allclose(found, [*[1] * 10, *[0.75] * 20, *[0] * 20, 0.5], atol=1e-6)


def test_few_labels_do_as_well_as_the_prompts():
    few, test, rows = examples(12, 0), examples(200, 1), np.arange(12)
    errors = [
        np.abs(ages(solve(few, "siglip", rows, SCALE, start), test) - test.dataset.ages).mean()
        for start in (PROMPTS, None)
    ]
    assert errors[0] < 1.5 and errors[1] > 8


def test_prompts_that_know_nothing_are_not_trusted():
    solution = solve(examples(200, 0, informative=False), "siglip", np.arange(200), SCALE, PROMPTS)
    assert solution.params["trust"][0] < 0.15


def test_it_is_a_ridge_on_what_the_prompts_leave():
    given = examples(30, 2)
    solution = solve(given, "siglip", np.arange(30), SCALE, PROMPTS / 4)
    vectors, trust = given.arrays["siglip"], solution.params["trust"][0]
    start = trust * prompts.outputs(PROMPTS / 4, vectors, SCALE)[:, :-1]
    left = SCALE.encode(given.dataset.ages) - start
    peer = Ridge(solution.penalties["age"] * vectors.var(axis=0).sum())
    expected = start[0] + peer.fit(vectors[1:], left[1:]).predict(vectors[:1])[0]
    np.testing.assert_allclose(solution.left_out[0, :-1], expected, atol=1e-3)
    np.testing.assert_allclose(
        solution.params["bias"][:-1], peer.fit(vectors, left).intercept_, atol=1e-3
    )


@pytest.mark.parametrize("name", ["siglip", "dinov2"])
def test_only_the_published_siglip_has_prompts(name):
    found = prompts.of(Pipeline(None, weights_digest=registry.WEIGHTS[name].file.sha256))
    assert getattr(found, "shape", None) == {"siglip": (2, 90, 768), "dinov2": None}[name]
