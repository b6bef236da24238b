import json

import hpo_benchmarks
import ioh
import numpy as np
import onnxruntime
import pytest

import hpo
from hpo.loading.suites import expand_suite


def test_lcbench_steps_through_the_surrogates_own_curve(data_dir):
    config = dict(
        max_dropout=0.2, max_units=256, num_layers=2, weight_decay=1e-3, momentum=0.9, learning_rate=0.01, batch_size=64
    )
    trainer = hpo.load_objective("lcbench", task=3945).start(config, 0)
    inputs = {
        "x_cat": np.full((52, 1), 34, np.int32),
        "x_cont": np.array([[epoch, 64, 0.01, 0.9, 1e-3, 2, 256, 0.2] for epoch in range(1, 53)], np.float32),
    }
    expected = onnxruntime.InferenceSession(data_dir / "lcbench/model.onnx").run(None, inputs)[0][:, 1]
    assert [trainer.step() for _ in range(52)] == pytest.approx(expected)
    with pytest.raises(hpo.UsageError, match="Did you mean '3945'"):
        hpo.load_objective("lcbench", task=3946)


@pytest.mark.parametrize(
    ("name", "table", "task", "direction"),
    [
        ("hpolib", hpo_benchmarks.HPOLib, "naval_propulsion", "minimize"),
        ("hpobench", hpo_benchmarks.HPOBench, "car", "maximize"),
    ],
)
def test_a_tabulated_score_is_one_of_the_recorded_trainings(name, table, task, direction):
    run, recorded = hpo.optimize(f"{name},task={task}", strategy="random", trials=3), table(task, seed=0)
    assert run.direction == direction
    for trial in run.trials:
        assert trial.value in {value for _ in range(60) for value in recorded(trial.config).values()}


def test_nasbench201_has_six_edges_of_five_operations():
    assert hpo.load_objective("nasbench201").space.size == 5**6


def test_bbob_is_iohs_function_less_its_shifted_minimum():
    for function in range(1, 25):
        objective = hpo.load_objective("bbob", function=function, instance=2, dimensions=3)
        problem = ioh.get_problem(function, 2, 3)
        at_minimum = dict(zip(objective.space, problem.optimum.x, strict=True))
        assert objective.source(at_minimum) == pytest.approx(0, abs=1e-8)
        assert objective.source({"x1": 0, "x2": 0, "x3": 0}) == problem([0, 0, 0]) - problem.optimum.y > 0.01


def test_xgboost_gives_the_surrogates_accuracy_and_seconds_with_zeros_for_inactive_parameters(data_dir):
    config = {"booster": "gblinear", "num.impute.selected.cpo": "impute.hist", "nrounds": 50}
    config |= {"lambda": 2.0, "alpha": 0.1, "subsample": 0.8}
    inputs = {
        "x_cat": np.array([[9, 2, 1]], np.int32),
        "x_cont": np.array([[50, 0, 0, 2, 0.1, 0.8, 0, 0, 0, 0, 0, 0, 1, 10]], np.float32),
    }
    (expected,) = onnxruntime.InferenceSession(data_dir / "rbv2_xgboost/model.onnx").run(None, inputs)[0]
    (trial,) = hpo.optimize("rbv2-xgboost,task=11", strategy="random", start=config, trials=1).trials
    assert (trial.value, trial.metrics["training_seconds"]) == pytest.approx((expected[0], expected[6]))


def test_xgboost_has_the_ranges_and_conditions_that_come_with_its_surrogate(data_dir):
    published = json.loads((data_dir / "rbv2_xgboost/config_space.json").read_text())
    space = hpo.load_objective("rbv2-xgboost").space
    ranges = {entry["name"]: entry for entry in published["hyperparameters"]}
    assert ranges.keys() - space.keys() == {"task_id", "repl", "trainsize"}
    for name, parameter in space.items():
        if "lower" in (entry := ranges[name]):
            expected = (entry["lower"], entry["upper"], entry["log"])
            assert (parameter.low, parameter.high, parameter.log) == pytest.approx(expected)
    for booster in ranges["booster"]["choices"]:
        inactive = {c["child"] for c in published["conditions"] if booster not in c.get("values", [c.get("value")])}
        assert space.keys() - space.active(dict.fromkeys(space) | {"booster": booster}).keys() == inactive


def test_one_name_stands_for_a_suite_and_a_plain_name_still_for_one_task(data_dir):
    sizes = {"bbob": 24, "lcbench": 34, "rbv2-xgboost": 20, "hpolib": 4, "hpobench": 8, "nasbench201": 3}
    assert {name: len(expand_suite(f"{name}-suite")) for name in sizes} == sizes
    assert expand_suite("lcbench") == ["lcbench"]
    study = hpo.compare("bbob,function=1,8,instance=1,2,dimensions=3", strategies=["random"], seeds=1, trials=1)
    assert [run.objective for run in study.runs] == [
        f"bbob,function={function},instance={instance},dimensions=3" for function in (1, 8) for instance in (1, 2)
    ]
    with pytest.raises(hpo.UsageError, match="from 1 to 24"):
        hpo.compare("bbob,function=25", strategies=["random"])
