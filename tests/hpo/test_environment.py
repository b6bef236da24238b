"""The environment in which an episode is a search, and the strategies made of its agents."""

import math

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import A2C, PPO, SAC
from stable_baselines3.common import env_checker
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecNormalize
from threadpoolctl import threadpool_limits

import hpo

LINE = hpo.Space(x=hpo.Float(0, 1))


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


def bowl(config):
    return (config["x"] - 0.9) ** 2


def play(env, moves):
    env.reset(seed=0)
    return [env.step(np.array([2 * move])) for move in moves]


def learn(agent, steps):
    agent.set_logger(Logger(None, []))
    return agent.learn(steps)


def test_it_passes_both_environment_checkers():
    check_env(hpo.make_env(["branin", "bbob,function=3,dimensions=2"], trials=5), skip_render_check=True)
    env_checker.check_env(hpo.make_env("mixed", trials=5))
    check_env(hpo.make_env(bowl, hpo.Space(x=hpo.Float(1, 1)), trials=2), skip_render_check=True)


def test_an_episode_is_a_search_whose_gains_alone_are_rewarded():
    env = hpo.make_env(lambda config: bowl(config) if config["x"] else 1 / 0, LINE, trials=5)
    observations, rewards, ended, _, infos = zip(*play(env, [-0.5, -0.25, 0.5, -0.25, 0]), strict=True)
    assert [info["config"]["x"] for info in infos] == [0, 0.25, 0.75, 0.5, 0.75]
    assert np.sign(rewards).tolist() == [0, 1, 1, 0, 0]
    assert ended == (False, False, False, False, True)
    assert [info["best"] for info in infos] == pytest.approx([None, 0.4225, 0.0225, 0.0225, 0.0225])
    # The best point, the last point, its rank (one is better and one worse), the share since the best, the budget.
    assert observations[3].tolist() == pytest.approx([0.5, 0, 0, 0.25, 0.2])
    assert sum(rewards) == pytest.approx(play(env, [0.25])[0][1])


def test_neither_observations_nor_rewards_depend_on_the_tasks_scale_or_direction():
    moves = np.random.default_rng(0).uniform(-0.5, 0.5, 8)
    small = play(hpo.make_env(bowl, LINE, trials=8), moves)
    large = play(hpo.make_env(lambda config: 50 - 1e6 * bowl(config), LINE, direction="maximize", trials=8), moves)
    for one, other in zip(small, large, strict=True):
        assert (one[0].tolist(), one[1]) == (other[0].tolist(), pytest.approx(other[1]))


def test_episodes_draw_every_task_of_a_suite():
    env = hpo.make_env("bbob", function=[1, 2, 3], dimensions=2, trials=3)
    env.reset(seed=0)
    tasks = {env.reset()[1]["task"] for _ in range(40)}
    assert tasks == {f"bbob,function={number},dimensions=2" for number in (1, 2, 3)}


def test_stable_baselines_makes_environments_by_their_ids():
    assert learn(A2C("MlpPolicy", "hpo/branin-v0"), 10).num_timesteps == 10
    envs = make_vec_env("hpo/rosenbrock-v0", 2, env_kwargs={"dimensions": 3, "trials": 4})
    assert envs.reset().shape == (2, 9)
    assert hpo.make_env("branin").reset()[0].shape == (1,)


@pytest.mark.parametrize("algorithm", [PPO, SAC])
@pytest.mark.parametrize("kept_as", ["agent", "file", "normalized"])
def test_a_policy_strategy_tries_what_its_agent_tries_in_the_environment(algorithm, kept_as, tmp_path):
    envs = make_vec_env(lambda: hpo.make_env("branin", trials=6))
    if kept_as == "normalized":
        envs = VecNormalize(envs)
    options = {"n_steps": 16, "batch_size": 16} if algorithm is PPO else {"buffer_size": 16}
    agent = learn(algorithm("MlpPolicy", envs, seed=0, **options), 16)
    envs.training = False
    observation, expected = envs.reset(), []
    for _ in range(6):
        observation, _, _, (info,) = envs.step(agent.predict(observation, deterministic=True)[0])
        expected.append(pytest.approx(info["config"], abs=1e-4))

    agent.save(tmp_path / "agent")
    strategy = hpo.policy_strategy(tmp_path / "agent" if kept_as == "file" else agent, deterministic=True)
    hpo.optimize("branin", strategy=strategy, trials=6, out=tmp_path / "study")
    (run,) = hpo.resume(tmp_path / "study", trials=9).runs
    assert ([trial.config for trial in run.trials[:6]], len(run.trials)) == (expected, 9)


def test_an_agent_carries_what_it_learned_to_a_new_task():
    def task(centre, scale):
        return lambda config: scale * math.dist(config.values(), [centre] * 4)

    space = hpo.Space({name: hpo.Float(0, 1) for name in "abcd"})
    agent = A2C("MlpPolicy", hpo.make_env([task(0.9, 1), task(1, 1000)], space, trials=2), seed=0)
    strategies = {"untrained": hpo.policy_strategy(agent), "trained": hpo.policy_strategy(learn(agent, 1000))}
    study = hpo.compare(task(0.95, 1), space, strategies=strategies, trials=2, seeds=10)
    means = {row["strategy"]: row["best_mean"] for row in study.leaderboard}
    assert means["trained"] < 0.6 * means["untrained"]


def test_mistakes_are_named(tmp_path):
    (tmp_path / "text.zip").write_text("no agent")
    strategy = hpo.policy_strategy(A2C("MlpPolicy", hpo.make_env("branin")))
    assert len(hpo.optimize("branin", strategy=strategy, trials=3).trials) == 3
    mistakes = {
        "share one action space": lambda: hpo.make_env(["branin", "hartmann6"], trials=5),
        "Give trials=": lambda: hpo.make_env(["branin", "branin"]),
        "known beforehand": lambda: hpo.make_env(hpo.from_optuna(lambda trial: 0.0)),
        "trials must be": lambda: hpo.make_env("branin", trials=0),
        "(?s)all failed.*ZeroDivisionError": lambda: play(hpo.make_env(lambda config: 1 / 0, LINE, trials=2), [0]),
        "tasks of 6 dimensions": lambda: hpo.optimize("hartmann6", strategy=strategy),
        "Cannot read the agent": lambda: hpo.policy_strategy(tmp_path / "text.zip"),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(hpo.UsageError, match=message):
            mistake()
    with pytest.raises(gymnasium.error.ResetNeeded):
        play(hpo.make_env(bowl, LINE, trials=1), [0, 1])
