"""What a reader must know before quoting a result."""

from collections.abc import Iterator, Mapping
from typing import Any

from odr_jax.constants import UNLIKE

_COUNTED = {
    "seen_in_training": "Samples that trained or selected the model, and so flatter it",
    "subject_seen_in_training": "Samples whose subject has a name from the training data",
    "validation_seen_in_training": (
        "Validation samples that the earlier run had seen, which flatter the choice of epoch and "
        "narrow the ranges"
    ),
    "validation_subject_seen_in_training": (
        "Validation samples whose subject has a name from the earlier run's data, which may "
        "flatter the choice of epoch and narrow the ranges"
    ),
    "genders_missing": "Samples that are labelled neither female nor male, and count for age alone",
    "unanswered": "Samples that got no answer and are not scored (predictions.csv says why)",
    "faces_not_found": "Photos in which no face was found, used whole or by their box",
    "faces_doubtful": "Photos with rival faces, whose large central one was used",
    "faces_with_bystanders": "Photos that also show less prominent faces",
    "faces_too_small": "Faces that are very small",
    "faces_blurred": "Faces that are very blurred",
    "speech_not_found": "Recordings used whole, because no speech was found in them",
    "voices_unattributed": "Voices from videos of several people, which may be another's",
    "narrowband_recordings": "Recordings that are narrower in bandwidth than most in training",
    "walkers_not_found": "Pictures that do not look like a white walker on black",
    "blank_pictures": "Pictures that are blank",
    "open_range_count": (
        "Ranges that are open past the ages that the model learnt, and whose width counts only "
        "to the last of those"
    ),
    "linked_subjects": "Subjects counted as one with another, because they share a file",
}


def caveats(metrics: Mapping[str, Any]) -> Iterator[str]:
    """From the content of metrics.json."""
    if metrics["simulated"]:
        yield "The data is simulated: these figures say nothing about real people."
    elif metrics["trained_on_simulated"]:
        yield "The model was trained on simulated walkers."
    if corpus := metrics.get("fitted_on_corpus"):
        yield f"This is no fair test: the model was fitted on samples from all through {corpus}."
    if not metrics.get("identities_known", True):
        yield "The data does not say who is who, so a person may be in both training and test."
    if (seen := metrics.get("test_subjects_seen")) is not None:
        yield (
            f"The folds divide samples, not people: {seen:.1%} of the test subjects were also seen "
            "in training. Expect larger errors on new people."
        )
    if metrics.get("own_split_used"):
        yield (
            "The data marks a test part, which was held out in place of cross-validation. To "
            "cross-validate on all the rows, set --config.protocol.own_split=false."
        )
    if marked := metrics.get("marked_test_trained_on"):
        yield (
            "Cross-validation ignores the data's own split, so the saved model has seen "
            f"{marked:,} rows that are marked as test. To hold them out, set "
            "--config.protocol.own_split=true."
        )
    if nystroem := metrics.get("nystroem"):
        yield (
            f"The RBF kernel is approximated, by {nystroem['landmarks']:,} Nyström landmarks on "
            f"{nystroem['components']:,} principal components."
        )
    if grouped := metrics.get("grouped_count"):
        yield (
            f"Test samples whose age is known only as an interval: {grouped:,}. They count in no "
            "MAE, and their distance to the interval is less than their true error."
        )
    yield from _screened(metrics)
    yield from _missing_ranges(metrics)
    if metrics.get("seen_in_training", 0) is None:
        yield "Without the run's split.csv, it is unknown whether the model saw these samples."
    decomposed, parts = metrics.get("parafac2", {}).get("samples"), metrics.get("parts", {})
    if decomposed and decomposed < parts["train"] + parts["validation"]:
        yield f"The decomposition used only the {decomposed:,} samples that have every modality."
    yield from (f"{what}: {metrics[key]:,}." for key, what in _COUNTED.items() if metrics.get(key))
    yield from (f"Rows left out ({why}): {count:,}." for why, count in metrics["left_out"].items())


def _screened(metrics: Mapping[str, Any]) -> Iterator[str]:
    if not (screened := metrics.get("screened")):
        return
    unlike, others = screened["kinds"].get(UNLIKE), screened.get("mae_of_others")
    yield (
        f"Test samples with an input that predict refuses: {screened['count']:,}"
        + (f", of which {unlike:,} for being unlike the training data" if unlike else "")
        + ". They are scored all the same, and predictions.csv gives the causes."
        + ("" if others is None else f" Without them the MAE is {others:.2f}.")
    )


def _missing_ranges(metrics: Mapping[str, Any]) -> Iterator[str]:
    ranged, too_wide = metrics.get("calibrated_count", 0), metrics.get("no_range_count", 0)
    if too_wide and not ranged:
        yield (
            "No sample has a range: to keep its promise, each would have to span all the ages that "
            "the model learnt. Calibrate on more people, or lower range.coverage."
        )
    elif too_wide:
        yield (
            "Samples without a range, because it would span all the ages that the model learnt: "
            f"{too_wide:,}. Coverage and width are those of the {ranged:,} that have one."
        )
    if (calibrated := ranged + too_wide) and calibrated < metrics["count"]:
        yield (
            f"Only {calibrated:,} samples {'are calibrated' if too_wide else 'have a range'}: a "
            "fold or a modality had too few people to calibrate on."
        )
