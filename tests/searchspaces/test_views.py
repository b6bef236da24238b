import math

import gymnasium
import numpy as np
import optuna
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import A2C
from stable_baselines3.common import env_checker
from stable_baselines3.common.logger import Logger

import hpo

SPACE = hpo.Space(
    x=hpo.Float(0, 1),
    n=hpo.Int(1, 8, log=True),
    units=hpo.Ordinal([16, 32]),
    act=hpo.Categorical(["relu", "tanh"]),
    mix=hpo.Simplex(3),
)


def bowl(config):
    return (config["x"] - 0.9) ** 2


class Climb:
    def __init__(self, config, seed):
        self.x, self.epoch, self.noise = config["x"], 0, np.random.default_rng(seed).random() * 1e-3

    def step(self):
        self.epoch += 1
        return self.x * self.epoch + self.noise


@pytest.mark.parametrize("space", [SPACE, hpo.Space(x=hpo.Float(1, 1))])
def test_any_space_passes_both_environment_checkers(space):
    check_env(hpo.make_env(bowl, space), skip_render_check=True)
    env_checker.check_env(hpo.make_env(Climb, space, max_steps=3, direction="maximize"))


def test_a_stock_agent_learns():
    env = hpo.make_env(bowl, hpo.Space(x=hpo.Float(0, 1)))
    agent = A2C("MlpPolicy", env, seed=0)
    agent.set_logger(Logger(None, []))
    agent.learn(1000)
    action, _ = agent.predict(env.reset()[0], deterministic=True)
    assert env.step(action)[4]["value"] < bowl({"x": 0.5}) / 4


def test_a_failure_gets_a_finite_reward_below_any_success():
    env = hpo.make_env(lambda config: config["x"] if config["x"] else 1 / 0, hpo.Space(x=hpo.Float(0, 1)))
    env.reset(seed=0)
    rewards = [env.step(np.array([action]))[1] for action in (0.0, 1.0, -1.0)]
    assert rewards[0] > rewards[1] > rewards[2] > -math.inf
    assert "ZeroDivisionError" in env.step(np.array([-1.0]))[4]["reason"]


def test_built_in_objectives_are_registered_with_gymnasium():
    env = gymnasium.make("hpo/branin-v0")
    env.reset(seed=0)
    assert env.step(np.array([-1, -1], np.float32))[4]["value"] == pytest.approx(308.129, abs=1e-3)


def test_a_stock_study_optimises_and_its_parameters_are_the_users_values():
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(hpo.optuna_objective(bowl, SPACE), n_trials=30)
    assert study.best_value == bowl(study.best_params) < 0.01
    assert study.best_params["units"] == study.best_trial.user_attrs["config"]["units"]


def test_a_study_gets_each_epoch_and_can_prune():
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(0))
    study.optimize(hpo.optuna_objective(Climb, SPACE, max_steps=6, direction="maximize"), n_trials=20)
    assert list(study.best_trial.intermediate_values) == [1, 2, 3, 4, 5, 6]
    pruned = study.get_trials(states=[optuna.trial.TrialState.PRUNED])
    assert pruned and all(len(trial.intermediate_values) < 6 for trial in pruned)


def test_a_study_in_the_other_direction_is_refused():
    with pytest.raises(hpo.UsageError, match="direction='minimize'"):
        optuna.create_study(direction="maximize").optimize(hpo.optuna_objective(bowl, SPACE), n_trials=1)


def test_a_configuration_scores_the_same_in_the_runner_and_both_views():
    space, form = hpo.Space(x=hpo.Float(1, 1)), {"max_steps": 2, "direction": "maximize"}
    value = hpo.optimize(Climb, space, strategy="random", seed=7, **form).best.value
    env, study = hpo.make_env(Climb, space, **form), optuna.create_study(direction="maximize")
    env.reset(seed=7)
    study.optimize(hpo.optuna_objective(Climb, space, seed=7, **form), n_trials=1)
    assert env.step(np.zeros(1))[4]["value"] == study.best_value == value > 2
