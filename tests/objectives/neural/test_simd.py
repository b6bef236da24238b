"""The two register-blocked products against torch, with the block sizes of AVX-512 on any processor."""

from types import SimpleNamespace

import numba
import numpy as np
import pytest
import torch
from torch.nn import functional

from objectives.neural import simd


@pytest.fixture
def wide_blocks(monkeypatch):
    monkeypatch.setattr(simd, "block_sizes", lambda: simd.WIDE_BLOCKS)


@pytest.mark.parametrize(
    ("features", "rows"), [("+avx2,+avx512f,+fma", 14), ("+avx2,-avx512f,+fma", 6), ("+neon", 6), ("", 6)]
)
def test_only_avx_512_gets_the_wide_blocks(monkeypatch, features, rows):
    codegen = SimpleNamespace(magic_tuple=lambda: ("triple", "name", features))
    monkeypatch.setattr(simd.cpu_target.target_context, "codegen", lambda: codegen)
    assert simd.block_sizes().rows == rows


def test_the_wide_product_matches_torch_for_every_number_of_rows(wide_blocks):
    multiply = numba.njit(lambda a, b, out, add: simd.multiply(a, b, out, add))
    rng = np.random.default_rng(0)
    for rows in range(1, 45):
        a, b, before = (rng.standard_normal(shape, np.float32) for shape in [(rows, 9), (9, 16), (rows + 1, 16)])
        for add in (False, True):
            out = before.copy()
            multiply(a, b, out[:rows], add)
            expected = torch.addmm(torch.tensor(before[:rows]), torch.tensor(a), torch.tensor(b), beta=int(add))
            np.testing.assert_allclose(out[:rows], expected, atol=1e-5)
            np.testing.assert_array_equal(out[rows], before[rows])


def test_the_wide_sparse_gradients_match_torch_for_every_number_of_taps(wide_blocks):
    @numba.njit
    def gradients(values, starts, pairs, weight, dweight):
        simd.sparse_gradients(values, starts, pairs, weight, dweight, False)

    rng = np.random.default_rng(0)
    starts = np.array([7, 0, 3, 4], np.int32)
    for taps in range(1, 26):
        x = torch.tensor(rng.standard_normal((taps + 7, 16), np.float32), requires_grad=True)
        weight = torch.tensor(rng.standard_normal((taps, 16), np.float32), requires_grad=True)
        values = rng.standard_normal(len(starts), np.float32)
        outputs = functional.conv1d(x.T[None], weight.T[None])[0, 0]
        (outputs[starts] @ torch.tensor(values)).backward()

        pairs = np.stack([x.detach().numpy(), np.zeros(x.shape, np.float32)], axis=1)
        dweight = np.ones((taps, 16), np.float32)
        gradients(values, starts, pairs, weight.detach().numpy(), dweight)
        np.testing.assert_allclose(dweight, weight.grad, atol=1e-5)
        np.testing.assert_allclose(pairs[:, 1], x.grad, atol=1e-5)
