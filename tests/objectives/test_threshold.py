import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.stats import binom

import hpo
from objectives.metrics import decide
from objectives.threshold import RISK, Cap, allowed_false_positives
from searchspaces.errors import UsageError
from searchspaces.goals import Limit


def flows(rows, seed=0, shift=0.0):
    """Attacks overlap normal rows, so that the most probable class raises about 15% false alarms."""
    rng = np.random.default_rng(seed)
    y = rng.choice(3, rows, p=[0.5, 0.25, 0.25])
    x = rng.normal(size=(rows, 2)) + 2.5 * np.eye(3)[y, 1:] + shift
    return pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "label": np.array(["normal", "dos", "probe"])[y]})


def trained(objective):
    trainer = objective.start({} if objective.max_steps == 1 else {"max_iter": 100})
    trainer.step()
    return trainer


def columns(scores):
    return np.column_stack([1 - scores, scores])


@pytest.mark.parametrize(("rows", "rate"), [(230, 0.01), (3420, 0.01), (500, 0.05), (10**6, 0.001)])
def test_the_margin_is_the_binomial_quantile(rows, rate):
    allowed = allowed_false_positives(rows, rate)
    assert binom.cdf(allowed, rows, rate) <= RISK < binom.cdf(allowed + 1, rows, rate)


def test_the_true_rate_is_over_the_cap_about_as_often_as_the_risk_says():
    rng, truth = np.random.default_rng(0), np.arange(2000) % 2
    # Normal scores are uniform, so the true false-positive rate is 1 less the threshold.
    thresholds = [Cap(0.05).threshold(columns(rng.random(2000) ** (1 - 0.8 * truth)), truth) for _ in range(400)]
    rates = 1 - np.array(thresholds)
    assert 0.02 < np.mean(rates > 0.05) < 1.3 * RISK and 0.035 < rates.mean() < 0.05


@pytest.mark.parametrize("seed", range(20))
def test_tied_scores_never_break_the_cap_and_no_detection_is_given_away(seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, 2, 400)
    scores = (rng.random(400) ** (1 + 3 * (truth == 0)) * seed).round() / max(seed, 1)
    alarms = decide(columns(scores), Cap(0.1).threshold(columns(scores), truth)) > 0
    allowed = allowed_false_positives(int((truth == 0).sum()), 0.1)
    best = max((scores[truth == 1] > t).sum() for t in scores if (scores[truth == 0] > t).sum() <= allowed)
    assert alarms[truth == 0].sum() <= allowed and alarms[truth == 1].sum() == best


@pytest.mark.parametrize("name", ["boosting", "svm"])
def test_the_test_the_saved_model_and_onnx_all_use_the_threshold(name, tmp_path):
    rows = flows(3000, 1)
    objective = hpo.load_objective(name, data=flows(6000), test_data=rows, max_false_positive_rate=0.03)
    trainer = trained(objective)
    report = objective.test(trainer)
    assert objective.metric == "detection_rate" and trainer.metrics["false_positive_rate"] < 0.03
    objective.save(trainer, tmp_path)
    model, normal = hpo.load_model(tmp_path), rows.label == "normal"
    predicted = model.predict(rows)
    assert model.threshold == report["threshold"] and "note" not in report
    assert np.mean(predicted[normal] != "normal") == report["false_positive_rate"] < 0.03
    assert np.mean(model.predict_proba(rows[normal]).argmax(1) > 0) > 0.05
    assert np.mean(predicted == rows.label) == report["accuracy"] > 0.7
    model.to_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (codes,) = session.run(["prediction"], {"features": model.encode(rows)})
    np.testing.assert_array_equal(np.array(model.classes)[codes], predicted)
    assert json.loads(session.get_modelmeta().custom_metadata_map["threshold"]) == model.threshold


def test_test_rows_that_break_the_cap_are_reported():
    objective = hpo.load_objective("svm", data=flows(3000), test_data=flows(500, 1, 1), max_false_positive_rate=0.05)
    report = objective.test(trained(objective))
    assert f"{report['false_positive_rate']:.2%}, and the cap is 5%" in report["note"]


@pytest.mark.parametrize(("rate", "message"), [(0.001, "at least 2,302 normal"), (1, "0.01 for 1%"), (0, "between")])
def test_a_cap_that_cannot_be_kept_is_refused(rate, message):
    with pytest.raises(UsageError, match=message):
        hpo.load_objective("svm", data=flows(1000), max_false_positive_rate=rate)


def test_a_limit_sets_a_threshold_only_for_a_model_that_needs_one():
    objective = hpo.load_objective("svm", data=flows(3000)).source
    tight, loose = (objective.under_limits([Limit("false_positive_rate", "<", rate)]) for rate in (0.03, 0.5))
    assert trained(tight).metrics["false_positive_rate"] < 0.03 < trained(objective).metrics["false_positive_rate"]
    assert trained(loose).metrics == trained(objective).metrics


def test_a_study_under_a_limit_has_a_winner_and_says_that_the_test_rows_break_it():
    objective = hpo.load_objective("svm", data=flows(10000), test_data=flows(500, 1, 1))
    run = hpo.optimize(objective, strategy="random", trials=2, limits=["false_positive_rate<0.02"])
    assert run.trials[0].config == {"C": 1.0, "class_weight": None}
    assert run.best.metrics["false_positive_rate"] < 0.02 and run.best.metrics["detection_rate"] > 0.3
    assert run.test["note"] in run.notes
