"""Agents that were trained to search on half of LCBench's development tasks, against TPE on the other half.

    python benchmarks/search/learned_policy.py [--steps 30000] [--agent-seed 0] [--seeds 20] [--only NAME ...]

Regret is 0 at a task's best score and 1 at the median of random trainings. A blanked agent observes only zeros.
"""

import argparse
from time import process_time

import numpy as np
import torch
from scipy import stats
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.torch_layers import FlattenExtractor
from suites import TASKS, kept, load, scale

import hpo

TRAINING_TASKS, TEST_TASKS = TASKS["lcbench"][::2], TASKS["lcbench"][1::2]
TRIALS = 20


class Blank(FlattenExtractor):
    """Blanks the observation inside the policy, so that it is blank both in training and as a strategy."""

    def forward(self, observations):
        return torch.zeros_like(observations)


AGENTS = {
    "PPO": (PPO, {}),
    "PPO, untrained": (PPO, {}),
    "PPO, blanked": (PPO, {"features_extractor_class": Blank}),
    "A2C": (A2C, {}),
}
PEERS = {"random": [TRIALS], "tpe": [TRIALS, 2 * TRIALS]}


def train(name, steps, seed):
    algorithm, policy_kwargs = AGENTS[name]
    env = hpo.make_env(TRAINING_TASKS, trials=TRIALS)
    agent = algorithm("MlpPolicy", env, policy_kwargs=dict(policy_kwargs), seed=seed, device="cpu")
    agent.set_logger(Logger(None, []))
    began = process_time()
    agent.learn(0 if name.endswith("untrained") else steps)
    return hpo.policy_strategy(agent), process_time() - began


def regrets(strategy, trials, seeds):
    """For each seed, the mean regret over the test tasks. No two tasks share a run's seed."""
    by_task = []
    for number, task in enumerate(TEST_TASKS):
        best, median = kept(f"scale {task}", lambda task=task: scale(load(task)))
        runs = [hpo.optimize(load(task), strategy=strategy, trials=trials, seed=1000 * number + seed) for seed in seeds]
        by_task.append([(-run.best.value - best) / (median - best) for run in runs])
    return np.mean(by_task, axis=0)


def interval(values):
    return f"{np.mean(values):.2f} ± {stats.sem(values) * stats.t.ppf(0.975, len(values) - 1):.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=30_000)
    parser.add_argument("--agent-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--only", nargs="+", default=[*PEERS, *AGENTS])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    seeds = range(arguments.seeds)
    print("| Strategy | Trials | Regret | Training, CPU seconds |\n|---|---|---|---|")
    for name in arguments.only:
        for trials in PEERS.get(name, ()):
            print(f"| `{name}` | {trials} | {interval(regrets(name, trials, seeds))} | |", flush=True)
        if name in AGENTS:
            strategy, seconds = train(name, arguments.steps, arguments.agent_seed)
            print(f"| {name} | {TRIALS} | {interval(regrets(strategy, TRIALS, seeds))} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
