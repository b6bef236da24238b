import numpy as np
import pytest
import torch
from torch.distributions import Categorical

from objectives.hadt.a3c import A3cOptions, ActorCritic, act
from objectives.hadt.fusion import Fusion, voting_weights
from objectives.hadt.torch_learners import TorchActorCritic, TorchFusion
from objectives.neural.architecture import Architecture, Conv, Dense
from objectives.neural.softmax import probabilities
from objectives.neural.torch_network import TorchNetwork, cross_entropy


def losses(heads, labels, draws, entropy_weight, supervised):
    policy, value = Categorical(logits=heads[:, :-1]), heads[:, -1]
    actions = torch.searchsorted(policy.probs.cumsum(1), draws[:, None], right=True)[:, 0]
    advantage = 2.0 * (actions == labels) - 1 - value
    actor = -policy.log_prob(labels) if supervised else -policy.log_prob(actions) * advantage.detach()
    return actor + advantage.square() / 2 - entropy_weight * policy.entropy()


def table(rows, features, classes):
    rng = np.random.default_rng(0)
    return rng.random((rows, features), np.float32), rng.integers(classes, size=rows, dtype=np.int32)


def flat(weights):
    return np.concatenate([array.ravel() for layer in weights for array in layer])


@pytest.mark.parametrize("supervised", [False, True])
@pytest.mark.parametrize("classes", [2, 19])
@pytest.mark.parametrize("spread", [1, 100])
def test_the_loss_and_its_gradient_are_autograds(classes, supervised, spread):
    rng = np.random.default_rng(0)
    heads, labels = spread * rng.standard_normal((50, classes + 1), np.float32), table(80, 1, classes)[1]
    batch, draws = rng.permutation(80)[:50], rng.random(80, np.float32)
    policy, gradient = np.zeros((80, classes), np.float32), np.empty_like(heads)
    loss = act(heads, batch, labels, draws, 0.3, supervised, policy, gradient)

    tracked = torch.tensor(heads, requires_grad=True)
    expected = losses(tracked, torch.tensor(labels[batch]), torch.tensor(draws[batch]), 0.3, supervised)
    expected.mean().backward()
    assert loss == pytest.approx(expected.sum().item(), rel=1e-4)
    np.testing.assert_allclose(gradient, tracked.grad, atol=1e-6 * spread, rtol=1e-4)
    np.testing.assert_allclose(policy[batch], tracked[:, :-1].softmax(1).detach(), atol=1e-6)


def train_by_hand(architecture, weights, rules, x, y, rng):
    """Two epochs, in which update `t` takes its gradient at the model of `actors - 1` updates before."""
    shared = TorchNetwork(architecture, weights)
    adam, history = torch.optim.Adam(shared.parameters(), rules.learning_rate, eps=1e-7), [weights]
    for _ in range(2):
        order, draws = rng.permutation(len(x)), rng.random(len(x), np.float32)
        for batch in np.split(order, range(rules.batch_size, len(x), rules.batch_size)):
            stale = TorchNetwork(architecture, history[max(0, len(history) - rules.actors)])
            states, labels, uniform = (torch.tensor(array[batch]) for array in (x, y, draws))
            losses(stale(states), labels, uniform, rules.entropy_weight, rules.supervised).mean().backward()
            for own, other in zip(shared.parameters(), stale.parameters(), strict=True):
                own.grad = other.grad
            adam.step()
            history.append(shared.weights())
    return flat(history[-1])


@pytest.mark.parametrize(("actors", "supervised"), [(1, False), (4, False), (3, True)])
@pytest.mark.parametrize("convs", [(), (Conv(4, 3, 2),) * 3])
def test_workers_apply_gradients_of_stale_copies_to_the_shared_model(actors, supervised, convs):
    (x, y), architecture = table(70, 23, 3), Architecture(23, convs, (Dense(9),), 4)
    weights, rules = (
        architecture.initial_weights(np.random.default_rng(1)),
        A3cOptions(actors, 16, 0.01, 0.1, supervised),
    )
    learner, rng = ActorCritic(architecture, weights, rules), np.random.default_rng(2)
    for _ in range(2):
        learner.train_epoch(x, y, rng)
    expected = train_by_hand(architecture, weights, rules, x, y, np.random.default_rng(2))
    np.testing.assert_allclose(flat(learner.weights()), expected, atol=2e-4)


@pytest.mark.parametrize("supervised", [False, True])
def test_the_torch_workers_train_as_the_compiled_ones_do(supervised):
    (x, y), architecture = table(150, 5, 3), Architecture(5, (), (Dense(9),), 4)
    start = (
        architecture,
        architecture.initial_weights(np.random.default_rng(1)),
        A3cOptions(3, 16, 0.01, 0.1, supervised),
    )
    ours, theirs = ActorCritic(*start), TorchActorCritic(*start, "cpu")
    results = [learner.train_epoch(x, y, np.random.default_rng(2)) for learner in (ours, theirs)]
    for got, expected in zip(*results, strict=True):
        np.testing.assert_allclose(got, expected, atol=1e-5)
    np.testing.assert_allclose(flat(ours.weights()), flat(theirs.weights()), atol=1e-5)


def test_the_critic_learns_the_mean_reward():
    x, y = np.ones((2000, 1), np.float32), (np.arange(2000) % 5 == 0).astype(np.int32)
    architecture, rng = Architecture(1, (), (Dense(16),), 3), np.random.default_rng(0)
    learner = ActorCritic(architecture, architecture.initial_weights(rng), A3cOptions(4, 100, 0.005, 0.01, False))
    for _ in range(20):
        learner.train_epoch(x, y, rng)
    heads = learner.network.outputs(x[:1])
    assert probabilities(heads[:, :2])[0, 0] > 0.98
    assert heads[0, 2] == pytest.approx(0.8 - 0.2, abs=0.08)


@pytest.mark.parametrize("build", [Fusion, lambda *arguments: TorchFusion(*arguments, "cpu")])
def test_the_fusion_loss_has_the_l2_penalty(build):
    (x, y), architecture = table(40, 6, 3), Architecture(6, (), (Dense(8),), 3)
    weights = architecture.initial_weights(np.random.default_rng(0))
    fusion, plain = build(architecture, weights, 40, 0.01, 0.05), TorchNetwork(architecture, weights)
    adam = torch.optim.Adam(plain.parameters(), 0.01, eps=1e-7)
    for _ in range(5):
        fusion.train_epoch(x, y, np.random.default_rng(0))
        adam.zero_grad()
        penalty = 0.05 * sum(parameter.square().sum() for parameter in plain.parameters())
        (cross_entropy(plain(torch.tensor(x)), torch.tensor(y)) + penalty).backward()
        adam.step()
    np.testing.assert_allclose(flat(fusion.weights()), flat(plain.weights()), atol=1e-5)


@pytest.mark.parametrize(("classes", "units"), [(2, 16), (2, 256), (23, 256), (23, 16), (100, 32)])
def test_an_untrained_fusion_passes_on_every_class_that_its_branches_agree_on(classes, units):
    architecture = Architecture(2 * classes, (), (Dense(units),), 1 if classes == 2 else classes)
    network = TorchNetwork(architecture, voting_weights(architecture, np.random.default_rng(0)))
    logits = network(torch.eye(classes).repeat(1, 2)).detach().numpy()
    assert probabilities(logits).argmax(1).tolist() == list(range(classes))
