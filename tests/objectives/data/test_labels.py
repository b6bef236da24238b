import numpy as np
import pytest

from searchspaces.errors import UsageError


def labelled(counts, target="label"):
    labels = np.repeat(np.array(list(counts), object), list(counts.values()))
    return {"x": np.random.default_rng(0).normal(size=len(labels)), target: labels}


@pytest.mark.parametrize(
    ("counts", "normal"),
    [
        ({"attack": 90, "legit": 10}, "legit"),
        ({"fraud": 50, "ok": 50}, "ok"),
        ({"Fraud": 50, "Not Fraud": 50}, "Not Fraud"),
        ({"Attack": 50, "NoAttack": 50}, "NoAttack"),
        ({"Attack": 50, "Natural": 50}, "Natural"),
        ({"abnormal": 50, "usual": 50}, "usual"),
        ({"bad": 50, "good": 50}, "good"),
        ({"Tor": 50, "nonTor": 50}, "nonTor"),
        ({"0": 10, "1": 90}, "0"),
        ({"-1": 5, "1": 95}, "1"),
        ({"alpha": 5, "beta": 95}, "beta"),
        ({"Backdoor": 30, "BenignTraffic": 30, "DDoS": 30}, "BenignTraffic"),
        ({"alpha": 40, "beta": 60}, None),
        ({"dos": 90, "phishing": 10}, None),
        ({"a": 90, "b": 5, "c": 5}, None),
    ],
)
def test_the_normal_class_is_known_by_the_names_or_the_shares(counts, normal, prepared):
    splits = prepared(labelled(counts))
    assert splits.normal == normal
    if normal:
        assert splits.classes[0] == normal
        assert any(f"normal class is {normal!r}" in note for note in splits.notes)
    else:
        with pytest.raises(UsageError, match="normal=NAME"):
            splits.require_normal("detection_rate")


@pytest.mark.parametrize(("target", "normal"), [("is_legit", "yes"), ("isFraud", "no"), ("Benign", "yes")])
def test_the_targets_name_says_what_yes_means(target, normal, cleaned):
    assert cleaned(labelled({"yes": 9, "no": 9}, target), target=target).normal == normal


def test_the_option_normal_decides(prepared):
    table = labelled({"normal": 30, "idle": 30, "scan": 40})
    assert prepared(table, normal="Idle").classes == ["idle", "normal", "scan"]
    assert prepared(table, normal="idle").fingerprint != prepared(table).fingerprint
    binary = prepared(table, normal="scan", task="binary")
    assert (binary.classes, np.bincount(binary.test.y).tolist()) == (["normal", "attack"], [8, 12])
    with pytest.raises(UsageError, match="Did you mean 'idle'"):
        prepared(table, normal="idel")


@pytest.mark.parametrize(
    ("counts", "is_class"),
    [
        ({"NA": 2, "EU": 50, "ASIA": 50}, True),
        ({"Na": 2, "K": 50, "Cl": 50}, True),
        ({"NA": 30, "Europe": 50}, True),
        ({"null": 30, "syn": 50, "xmas": 50}, True),
        ({"NA": 2, "setosa": 50, "virginica": 50}, False),
        ({"NA": 30, "0": 50, "1": 50}, False),
        ({"N/A": 30, "normal": 50, "attack": 50}, False),
    ],
)
def test_na_is_a_class_unless_it_marks_gaps(counts, is_class, cleaned):
    table, (name, rows) = cleaned(labelled(counts)), next(iter(counts.items()))
    assert (name in table.labels.categories) == is_class
    assert len(table.labels.values) == sum(counts.values()) - (0 if is_class else rows)


@pytest.mark.parametrize(
    ("target", "draw"),
    [
        ("target", lambda rng: rng.normal(45, 12, 3000).round()),
        ("label", lambda rng: rng.integers(18, 90, 3000)),
        ("target", lambda rng: rng.integers(0, 101, 3000)),
        ("target", lambda rng: rng.geometric(0.2, 3000)),
        ("age", lambda rng: rng.integers(5, 18, 3000)),
        ("target", lambda rng: rng.integers(0, 1500, 3000) * 10),
    ],
)
def test_a_numeric_target_is_refused(target, draw, cleaned):
    rng = np.random.default_rng(0)
    with pytest.raises(UsageError, match="SearchCV"):
        cleaned({"x": rng.random(3000), target: draw(rng)}, target=target)


def test_many_numbered_classes_are_classes(cleaned):
    assert len(cleaned(labelled(dict.fromkeys(range(40), 10), "target")).labels.categories) == 40
    assert len(cleaned(labelled(dict.fromkeys(range(50, 90), 10)), task="multiclass").labels.categories) == 40
