import hpo_benchmarks
import numpy as np
import onnxruntime
import pytest

import hpo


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
