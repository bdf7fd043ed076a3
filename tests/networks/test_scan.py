import sys
import types

import pytest
import torch

from monai_hrnet.networks.scan import selective_scan
from monai_hrnet.networks.scan.cpu import _scan, scan_cpu
from monai_hrnet.networks.scan.cuda import mamba_works, scan_mamba
from monai_hrnet.networks.scan.portable import scan_portable


def plain_loop(u, delta, a, b, c):
    h, outputs = 0, []
    for u_t, step, b_t, c_t in zip(*(tensor.unbind(2) for tensor in (u, delta, b, c)), strict=True):
        h = (step[:, :, None] * a).exp() * h + (step * u_t)[:, :, None] * b_t[..., None]
        outputs.append((c_t[..., None] * h).sum(2))
    return torch.stack(outputs, 2)


def inputs(length, channels=19, device="cpu"):
    torch.manual_seed(length)
    u, b, c = (torch.randn(2, 4, length, width) for width in (channels, 5, 5))
    delta, a = torch.rand_like(u) ** 4 * 2, -(torch.randn(4, 5, channels) * 2).exp()
    return [tensor.to(device).requires_grad_() for tensor in (u, delta, a, b, c)]


def assert_matches_the_loop(scan, tensors):
    found, wanted = scan(*tensors), plain_loop(*(tensor.double() for tensor in tensors))
    weights = torch.randn_like(found)
    gradients = [
        torch.autograd.grad((y * weights).sum(), tensors, allow_unused=True, materialize_grads=True)
        for y in (found, wanted)
    ]
    for first, second in zip((found, *gradients[0]), (wanted, *gradients[1]), strict=True):
        assert (first - second).abs().max() <= 1e-4 * max(1, second.abs().max())


@pytest.mark.parametrize("length", [1, 32, 75, 300])
@pytest.mark.parametrize("scan", [scan_cpu, scan_portable])
def test_values_and_gradients_match_a_plain_loop(scan, length):
    assert_matches_the_loop(scan, inputs(length))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_mamba_matches_a_plain_loop():
    if not mamba_works():
        pytest.skip("needs mamba-ssm")
    assert_matches_the_loop(scan_mamba, inputs(75, device="cuda"))


def test_mamba_gets_its_documented_layout(monkeypatch):
    def documented(u, delta, a, b, c):
        assert (u.shape, a.shape, b.shape) == ((2, 76, 9), (76, 5), (2, 4, 5, 9))
        b, c = (x.repeat_interleave(19, 1) for x in (b, c))
        h, outputs = 0, []
        for t in range(9):
            h = (delta[..., t, None] * a).exp() * h + (delta * u)[..., t, None] * b[..., t]
            outputs.append((h * c[..., t]).sum(2))
        return torch.stack(outputs, 2)

    monkeypatch.setitem(
        sys.modules, "mamba_ssm.ops.selective_scan_interface", types.SimpleNamespace(selective_scan_fn=documented)
    )
    assert_matches_the_loop(scan_mamba, inputs(9))


def test_the_skip_term_is_added():
    tensors, d = inputs(7), torch.randn(4, 19)
    torch.testing.assert_close(
        selective_scan(*tensors, d), plain_loop(*tensors) + d[:, None] * tensors[0], atol=1e-4, rtol=1e-4
    )


def test_the_operator_is_registered_properly():
    assert set(torch.library.opcheck(_scan, inputs(6), test_utils=("test_schema", "test_faketensor")).values()) == {
        "SUCCESS"
    }


def test_the_portable_scan_keeps_no_state_sized_tensor_for_its_backward_pass():
    tensors, kept = inputs(600), {}

    def keep(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        scan_portable(*tensors)
    assert 0 < sum(kept.values()) < 1.1 * sum(tensor.nbytes for tensor in tensors)


def test_training_on_cuda_without_mamba_warns(monkeypatch):
    monkeypatch.setattr("monai_hrnet.networks.scan.mamba_works", lambda: False)
    for name, value in (("is_cpu", False), ("is_cuda", True)):
        monkeypatch.setattr(torch.Tensor, name, value, raising=False)
    with pytest.warns(UserWarning, match="mamba-ssm is missing"):
        selective_scan(*inputs(7), torch.ones(4, 19))
