import numpy as np
import pytest
from sklearn.multiclass import OneVsOneClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC

from odr_jax import InputError, config
from odr_jax.methods import solvers
from odr_jax.methods.intervals import Intervals
from odr_jax.methods.linear.svm import Standardised, StandardisedProduct, Task

RANDOM = np.random.default_rng(0)
INPUTS = RANDOM.normal(size=(120, 4)) * [1, 10, 0.1, 3] + 5
SIGNAL = INPUTS[:, 0] + INPUTS[:, 1] / 10 + RANDOM.normal(0, 0.5, 120)
TRAIN = np.arange(80)
SCALED = (INPUTS - INPUTS[TRAIN].mean(axis=0)) / INPUTS[TRAIN].std(axis=0) / 2


@pytest.mark.parametrize("classes", [2, 3, 5])
def test_the_saved_weights_classify_as_libsvm_does(classes):
    labels = 2.0 * np.digitize(SIGNAL, np.quantile(SIGNAL, np.arange(1, classes) / classes))
    head = Task(labels, [4.0]).fit(Standardised(INPUTS, TRAIN), {"C": 4.0})
    expected = SVC(kernel="linear", C=4.0).fit(SCALED[TRAIN], labels[TRAIN]).predict(SCALED)
    np.testing.assert_array_equal(head(INPUTS), expected)


@pytest.mark.parametrize(("most_paired", "tolerance"), [(120, 0.01), (119, 0.05)])
def test_the_saved_weights_regress_as_libsvm_does(most_paired, tolerance, monkeypatch):
    monkeypatch.setattr(solvers, "MOST_PAIRED", most_paired)
    settings, mean, spread = {"C": 4.0, "epsilon": 0.1}, SIGNAL[TRAIN].mean(), SIGNAL[TRAIN].std()
    head = Task(SIGNAL, [4.0], [0.1]).fit(Standardised(INPUTS, TRAIN), settings)
    machine = SVR(kernel="linear", **settings).fit(SCALED[TRAIN], (SIGNAL[TRAIN] - mean) / spread)
    np.testing.assert_allclose(
        head(INPUTS), mean + spread * machine.predict(SCALED), atol=tolerance
    )


def test_validation_rejects_a_cost_that_cannot_fit():
    task = Task(SIGNAL, [1e-6, 4.0], [0.1, 5.0])
    choice = task.choose(Standardised(INPUTS, TRAIN), np.arange(80, 120))
    assert choice.settings == {"C": 4.0, "epsilon": 0.1}


def test_with_many_samples_the_cost_rises_only_while_validation_improves(monkeypatch):
    monkeypatch.setattr(solvers, "MOST_PAIRED", 119)
    offsets, tried = {1: 3.0, 2: 0.0, 3: 1.0, 4: 0.0}, []

    def regress(self, design, targets, settings):
        tried.append(settings["C"])
        return solvers.Head(np.zeros((4, 1)), np.array([offsets[settings["C"]]]))

    monkeypatch.setattr(solvers.PrimalForm, "regress", regress)
    task = Task(SIGNAL, list(offsets), [0.1])
    assert task.choose(Standardised(INPUTS, TRAIN), np.arange(80, 120)).settings["C"] == 2
    assert tried == [1, 2, 3]


@pytest.mark.parametrize("classes", [2, 4])
def test_many_samples_are_classified_by_a_vote_of_primal_machines(classes, monkeypatch):
    monkeypatch.setattr(solvers, "MOST_PAIRED", 119)
    labels = 2.0 * np.digitize(SIGNAL, np.quantile(SIGNAL, np.arange(1, classes) / classes))
    head = Task(labels, [4.0]).fit(Standardised(INPUTS, TRAIN), {"C": 4.0})
    peer = OneVsOneClassifier(LinearSVC(C=4.0, dual=False)).fit(SCALED[TRAIN], labels[TRAIN])
    margins = np.stack([-machine.decision_function(SCALED) for machine in peer.estimators_], 1)
    np.testing.assert_allclose(head.margins(INPUTS), margins, atol=0.01)
    assert np.mean(head(INPUTS) == peer.predict(SCALED)) > 0.97  # it breaks ties in another way


def test_intervals_have_equal_counts_unless_the_config_cuts_them():
    data, ages = config().data, np.arange(70.0)
    assert np.bincount(Intervals.fit(np.c_[ages, ages], data).index(ages)).tolist() == [7] * 10
    data.age_intervals = (10, 20, 30)
    np.testing.assert_array_equal(
        Intervals.fit(np.array([[2.0, 2], [4, 4], [20, 20]]), data).years, [3, np.nan, 20, np.nan]
    )
    with pytest.raises(InputError, match="fall in one interval"):
        Intervals.fit(np.array([[31.0, 31], [40, 49]]), data)


def test_a_product_that_is_never_formed_classifies_as_libsvm_does_on_the_product():
    basis = np.vstack([np.zeros(4), np.random.default_rng(1).normal(size=(30, 4))])
    labels = 1.0 * (np.median(SIGNAL) < SIGNAL)
    head = Task(labels, [4.0]).fit(StandardisedProduct(INPUTS, basis, TRAIN), {"C": 4.0})
    product = INPUTS @ basis[1:].T
    scaled = StandardScaler().fit(product[TRAIN]).transform(product) / np.sqrt(30)
    peer = SVC(kernel="linear", C=4.0).fit(scaled[TRAIN], labels[TRAIN])
    np.testing.assert_allclose(
        -head.margins(INPUTS)[:, 0], peer.decision_function(scaled), atol=0.01
    )
