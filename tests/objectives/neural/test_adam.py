import numpy as np
import torch

from objectives.neural.adam import Adam


def test_steps_match_torch_for_gradients_of_any_size():
    rng = np.random.default_rng(0)
    ours, theirs = np.zeros(101, np.float32), torch.zeros(101, dtype=torch.float64)
    adam, oracle = Adam(101, 0.01), torch.optim.Adam([theirs], 0.01, eps=1e-7, foreach=False)
    for _ in range(50):
        gradient = (rng.standard_normal(101) * np.logspace(-20, 5, 101)).astype(np.float32)
        adam.step(ours, gradient)
        theirs.grad = torch.tensor(gradient).double()
        oracle.step()
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-7)


def test_moments_decay_to_zero_without_ever_being_denormal():
    parameters, adam = np.zeros(40, np.float32), Adam(40, 0.01)
    adam.step(parameters, np.logspace(-39, 0, 40).astype(np.float32))
    for _ in range(1200):
        moments = np.abs([adam.mean, adam.square])
        assert not ((moments > 0) & (moments < np.finfo(np.float32).tiny)).any()
        adam.step(parameters, np.zeros_like(parameters))
    assert not adam.mean.any()
