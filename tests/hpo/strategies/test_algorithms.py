"""Each strategy is the algorithm that its name says."""

import math
from copy import deepcopy

import numpy as np
import pytest
import torch
from optuna.distributions import FloatDistribution
from optuna.samplers import BruteForceSampler, RandomSampler
from scipy.stats import kstest

import hpo
from hpo.strategies import dqn
from hpo.strategies.adapters.optuna import OptunaStrategy, seed

CUBE = hpo.Space({name: hpo.Float(0, 1) for name in "wxyz"})


def bowl(config):
    return sum((value - 0.3) ** 2 for value in config.values())


def tell(strategy, proposals, loss=bowl, **more):
    for proposal in proposals:
        strategy.tell(hpo.Result(0, proposal.config, loss(proposal.config), tag=proposal.tag, **more))


def generation(strategy, loss=bowl):
    """The points that a strategy gives before it must be told; they are then told."""
    proposals = list(iter(strategy.ask, None))
    tell(strategy, proposals, loss)
    return np.array([CUBE.encode(proposal.config) for proposal in proposals])


def weights(policy):
    return torch.nn.utils.parameters_to_vector(policy.parameters()).detach().clone()


def test_random_search_is_uniform():
    run = hpo.optimize(bowl, CUBE, strategy="random", trials=500)
    assert kstest([value for trial in run.trials for value in trial.config.values()], "uniform").pvalue > 0.01


@pytest.mark.parametrize(
    ("name", "trials", "sizes"),
    [
        ("ga-paper", None, [20, *[10] * 10, 0, 0]),
        ("ga-paper", 500, [20, *[10] * 12]),
        ("ga-paper,generations=2", 500, [20, 10, 10, 0]),
        ("pso-paper", None, [*[20] * 10, 0, 0]),
        ("pso-paper", 500, [20] * 12),
    ],
)
def test_the_papers_generations_end_only_without_a_budget(build, name, trials, sizes):
    strategy = build(name, CUBE, trials)
    assert [len(generation(strategy)) for _ in sizes] == sizes


def test_the_papers_children_inherit_nine_genes_in_ten(build):
    strategy = build("ga-paper,population=1000", CUBE)
    parents, children = generation(strategy), generation(strategy)
    assert np.isin(children, parents).mean() == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize(("good", "bad", "share"), [(-0.9, -0.3, 0.75), (1, 50, 2 / 3), (1, math.inf, 1)])
def test_the_papers_parents_are_drawn_by_score_or_else_by_rank(build, good, bad, share):
    strategy = build("ga-paper,population=2000,mutation=0", CUBE)
    parents = generation(strategy, lambda config: good if config["w"] < 0.5 else bad)
    children = generation(strategy)
    assert np.isin(children, parents[parents[:, 0] < 0.5]).mean() == pytest.approx(share, abs=0.04)


def test_the_papers_swarm_follows_the_update_rule(build):
    strategy = build("pso-paper", CUBE)
    np.random.seed(1)
    draws = np.random.RandomState(1)
    position = own = generation(strategy)
    velocity = np.zeros_like(position)
    for _ in range(4):
        losses, own_losses = ((position - 0.3) ** 2).sum(1), ((own - 0.3) ** 2).sum(1)
        own = np.where((losses < own_losses)[:, None], position, own)
        best = own[np.minimum(losses, own_losses).argmin()]
        first, second = draws.random((2, *position.shape))
        velocity = 0.5 * velocity + 2 * first * (own - position) + 2 * second * (best - position)
        position = (position + velocity).clip(0, 1)
        assert generation(strategy) == pytest.approx(position)


def test_tpe_is_given_real_distributions(build):
    strategy = build("tpe", hpo.Space(rate=hpo.Float(1e-5, 1, log=True)))
    strategy.ask()
    assert strategy.study.trials[0].distributions == {"rate": FloatDistribution(1e-5, 1, log=True)}


def test_optuna_learns_the_configuration_that_replaced_a_repeat(build):
    strategy, proposed = build("tpe", hpo.Space(n=hpo.Int(0, 19))), []
    for _ in range(20):
        proposed.append(strategy.ask())
        tell(strategy, proposed[-1:], lambda config: config["n"])
    told = [(trial.params["n"], trial.value) for trial in strategy.study.trials if trial.value is not None]
    assert len(strategy.study.trials) > 20
    assert told == [(proposal.config["n"],) * 2 for proposal in proposed]


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize("sampler", [RandomSampler, BruteForceSampler])
def test_any_optuna_sampler_is_a_strategy_even_one_that_stops_its_study(sampler):
    class Sampled(OptunaStrategy):
        def __init__(self, problem):
            super().__init__(problem, sampler(seed=seed(problem)))

    run = hpo.optimize(lambda config: config["n"], hpo.Space(n=hpo.Int(0, 5)), strategy=Sampled, trials=9)
    assert sorted(trial.value for trial in run.trials) == [0, 1, 2, 3, 4, 5]


def test_an_a3c_actor_updates_the_shared_policy_without_waiting_for_the_others(build):
    strategy = build("a3c,actors=2,rollout=4", CUBE)
    start, proposals = weights(strategy.policy), [strategy.ask() for _ in range(8)]
    tell(strategy, proposals[0:6:2])
    assert torch.equal(weights(strategy.policy), start)
    tell(strategy, proposals[6:7])
    assert not torch.equal(updated := weights(strategy.policy), start)

    quick, slow = strategy.ask().tag[0], proposals[1].tag[0]
    assert torch.equal(weights(quick.agent.policy), updated)
    assert torch.equal(weights(slow.agent.policy), start)


def test_an_a3c_actor_applies_the_gradient_of_its_stale_copy(build):
    strategy = build("a3c,actors=2,rollout=4,std=0.4", CUBE)
    proposals = [strategy.ask() for _ in range(8)]
    tell(strategy, proposals[::2])
    tell(strategy, proposals[1::2])

    # By hand: the policy gradient of the mean at its first value, 0, with ranks as rewards.
    ranks = np.argsort(np.argsort([-bowl(proposal.config) for proposal in proposals]))[1::2]
    expected = -(ranks - ranks.mean()) @ np.array([proposal.tag[1] for proposal in proposals[1::2]])
    gradient = strategy.policy.action_net.bias.grad.numpy()
    assert gradient / np.linalg.norm(gradient) == pytest.approx(expected / np.linalg.norm(expected), abs=1e-4)


@pytest.mark.parametrize("name", ["dqn", "ddqn"])
def test_q_learning_has_the_textbook_loss(build, name):
    strategy = build(f"{name},discount=0.9", CUBE)
    for _ in range(10):
        tell(strategy, [strategy.ask()])
    agent = strategy.agent
    online, target = deepcopy(agent.q_net), deepcopy(agent.q_net_target)
    np.random.seed(0)
    batch = agent.replay_buffer.sample(64)
    np.random.seed(0)
    agent.train(1, 64)

    def loss(chooser):
        chosen = chooser(batch.next_observations).argmax(1, keepdim=True)
        goal = batch.rewards + 0.9 * (1 - batch.dones) * target(batch.next_observations).gather(1, chosen)
        return torch.nn.functional.smooth_l1_loss(online(batch.observations).gather(1, batch.actions), goal).item()

    right, wrong = (online, target) if name == "ddqn" else (target, online)
    assert agent.logger.name_to_value["train/loss"] == pytest.approx(loss(right), rel=1e-5)
    assert loss(right) != pytest.approx(loss(wrong), rel=1e-3)


def test_replayed_rewards_stay_with_their_trials_when_the_memory_wraps(build, monkeypatch):
    monkeypatch.setattr(dqn, "MEMORY", 8)
    strategy = build("dqn", CUBE)
    for _ in range(21):
        tell(strategy, [strategy.ask()], lambda config: config["w"])
    buffer = strategy.agent.replay_buffer
    w, rewards = buffer.next_observations[:, 0, 4], buffer.rewards[:, 0]
    assert len(set(w)) == 8
    assert list(w.argsort(stable=True)) == list((-rewards).argsort(stable=True))


def test_q_learning_refuses_a_space_too_wide_for_its_memory(build):
    with pytest.raises(hpo.UsageError, match="up to 200 dimensions"):
        build("dqn", hpo.Space(weights=hpo.Simplex(202)))


def test_the_papers_agent_makes_one_td_step_from_the_observed_states(build):
    strategy = build("a2c-paper,discount=0.9", CUBE)
    tell(strategy, [strategy.ask()], lambda config: -0.7, observation=(0.1, 0.2, 0.3))
    values = strategy.agent.policy.predict_values(torch.tensor([[0.1, 0.2, 0.3], [0.9, 0.0, 0.4]])).detach()
    tell(strategy, [strategy.ask()], lambda config: -0.8, observation=(0.9, 0.0, 0.4))
    advantage = strategy.agent.rollout_buffer.advantages.item()
    assert advantage == pytest.approx((0.8 + 0.9 * values[1] - values[0]).item(), abs=1e-6)
    optimizer = strategy.agent.policy.optimizer
    assert (type(optimizer), optimizer.param_groups[0]["lr"]) == (torch.optim.Adam, 3e-4)


def test_the_papers_agent_survives_wild_observations_but_not_a_change_of_length(build):
    strategy = build("a2c-paper", CUBE)
    for _ in range(3):
        tell(strategy, [strategy.ask()], observation=(math.nan, math.inf, -1e300))
    assert weights(strategy.agent.policy).isfinite().all()
    with pytest.raises(hpo.UsageError, match="one length"):
        tell(strategy, [strategy.ask()], observation=(1.0,))


@pytest.mark.parametrize(
    ("name", "trials", "expected"),
    [
        ("a2c-paper", None, 51),
        ("a2c-paper", 60, 60),
        ("a2c-paper,patience=5", 60, 6),
        ("a2c-paper,tolerance=1e9", 60, 2),
    ],
)
def test_the_papers_agent_stops_on_budget_on_no_gain_or_on_a_small_gradient(name, trials, expected):
    run = hpo.optimize(lambda config: 0.9, CUBE, strategy=name, direction="maximize", trials=trials, time=600)
    assert len(run.trials) == expected
