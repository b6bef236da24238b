import json

import numpy as np
import pytest
from sklearn import metrics

from objectives.metrics import CURVE_POINTS, METRICS, Predictions


def guesses(classes, rows=2000):
    rng = np.random.default_rng(classes)
    truth = rng.choice(classes, rows, p=rng.dirichlet(np.full(classes, 3)))
    weights = rng.integers(1, 40, (rows, classes)) + 15 * np.eye(classes)[truth]  # With many ties.
    return weights / weights.sum(axis=1, keepdims=True), truth


@pytest.mark.parametrize("classes", [["normal", "attack"], ["normal", "dos", "probe"], list("abcde")])
def test_metrics_equal_scikit_learns(classes):
    probabilities, truth = guesses(len(classes))
    report, predicted = (
        Predictions(probabilities, truth, classes, classes[0] == "normal").report(),
        probabilities.argmax(axis=1),
    )
    scores = probabilities[:, 1] if len(classes) == 2 else probabilities
    expected = {
        "accuracy": metrics.accuracy_score(truth, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
        "kappa": metrics.cohen_kappa_score(truth, predicted),
        "loss": metrics.log_loss(truth, probabilities),
        "roc_auc": metrics.roc_auc_score(truth, scores, multi_class="ovr"),
        "mcc": metrics.matthews_corrcoef(truth, predicted),
        "pr_auc": metrics.average_precision_score(truth, scores),
    }
    for suffix, average in (("", "weighted"), ("_macro", "macro")):
        values = metrics.precision_recall_fscore_support(truth, predicted, average=average)
        expected |= {name + suffix: values[i] for i, name in enumerate(["precision", "recall", "f1"])}
    expected["accuracy_f1"] = (expected["accuracy"] + expected["f1"]) / 2
    if classes[0] == "normal":
        expected["false_positive_rate"] = 1 - metrics.recall_score(truth == 0, predicted == 0)
        expected["detection_rate"] = metrics.recall_score(truth > 0, predicted > 0)
    else:
        tables = metrics.multilabel_confusion_matrix(truth, predicted)
        expected["false_positive_rate"] = np.mean(tables[:, 0, 1] / tables[:, 0].sum(axis=1))
        expected["detection_rate"] = expected["recall_macro"]
    assert {name: report[name] for name in METRICS} == pytest.approx(expected)
    assert report["confusion_matrix"] == metrics.confusion_matrix(truth, predicted).tolist()
    by_class = metrics.classification_report(truth, predicted, target_names=classes, output_dict=True)
    for name in classes:
        assert list(report["per_class"][name].values()) == pytest.approx(list(by_class[name].values()))
    assert json.loads(json.dumps(report, allow_nan=False)) == report


def test_the_thinned_curve_lies_on_scikit_learns():
    probabilities, truth = guesses(2)
    curve = Predictions(probabilities, truth, ["normal", "attack"], True).roc_curve()
    axes = curve["false_positive_rate"], curve["true_positive_rate"]
    points = list(zip(*axes, strict=True))
    alarms, hits, _ = metrics.roc_curve(truth, probabilities[:, 1], drop_intermediate=False)
    assert set(points) <= set(zip(alarms, hits, strict=True))
    assert (points[0], points[-1]) == ((0, 0), (1, 1))
    assert len(points) <= CURVE_POINTS < len(alarms)
    assert metrics.auc(*axes) == pytest.approx(metrics.auc(alarms, hits), abs=1e-3)


def test_the_curve_says_what_it_separates_and_has_its_own_area():
    probabilities, truth = guesses(3)
    report = Predictions(probabilities, truth, ["normal", "dos", "probe"], True).report()
    area = metrics.roc_auc_score(truth > 0, probabilities[:, 1:].sum(axis=1))
    assert report["roc_curve"]["of"] == "any attack against normal"
    assert report["roc_curve"]["area"] == pytest.approx(area) != report["roc_auc"]


def test_a_class_that_the_model_never_saw_counts_as_wrong():
    probabilities = np.array([[0.9, 0.1], [0.2, 0.8], [0.3, 0.7], [0.6, 0.4]])
    report = Predictions(probabilities, np.array([0, 1, 2, 2]), ["normal", "dos", "worm"], True).report()
    assert report["confusion_matrix"] == [[1, 0, 0], [0, 1, 0], [1, 1, 0]]
    assert (report["accuracy"], report["detection_rate"]) == (0.5, 2 / 3)
    assert np.isfinite([report[name] for name in METRICS]).all()


@pytest.mark.parametrize("metric", METRICS)
def test_one_nan_probability_gives_nan(metric):
    probabilities, truth = guesses(2)
    probabilities[5, 0] = np.nan
    assert np.isnan(Predictions(probabilities, truth, ["a", "b"], True).value(metric))


def test_one_class_in_the_rows_leaves_the_auc_undefined():
    report = Predictions(np.array([[0.9, 0.1], [0.4, 0.6]]), np.array([0, 0]), ["a", "b"], True).report()
    assert np.isnan(report["roc_auc"])
    assert (report["accuracy"], report["roc_curve"]["true_positive_rate"]) == (0.5, [])
