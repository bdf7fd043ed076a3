"""Numba kernels of the scan. Channels are innermost, so that each loop over them becomes vector instructions."""

from typing import Any

import numpy as np
from numba import float32, int32, njit
from numba.extending import intrinsic

from monai_hrnet.compiled import kernel

_CHUNK = 32  # the backward pass recomputes this many states at a time, so that they stay in cache
_kernel = kernel(fastmath={"contract", "reassoc", "nsz", "nnan", "ninf"}, error_model="numpy")


@intrinsic
def _bits_to_float(_typing: Any, _bits: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(float32))

    return float32(int32), generate


@njit(inline="always")
def _exp(x: Any) -> Any:
    """exp(x) for x ≤ 0, to float32 precision. A call to libm would stop the loop from vectorising."""
    octaves = max(x, float32(-60)) * float32(1.4426950408889634)
    whole = np.floor(octaves + float32(0.5))
    r = (octaves - whole) * float32(0.6931471805599453)
    series = float32(1 / 24) + r * (float32(1 / 120) + r * float32(1 / 720))
    series = float32(1) + r * (float32(1) + r * (float32(1 / 2) + r * (float32(1 / 6) + r * series)))
    return series * _bits_to_float(int32((int32(whole) + int32(127)) << int32(23)))  # type: ignore[call-arg, operator]


@_kernel
def forward(
    start: int, stop: int, u: np.ndarray, delta: np.ndarray, a: np.ndarray, b: np.ndarray, c: np.ndarray, y: np.ndarray
) -> None:
    """Rows are (batch × ways) sequences. `y` comes in as zeros."""
    ways, states, channels = a.shape
    for row in range(start, stop):
        way = row % ways
        h = np.zeros((states, channels), np.float32)
        for t in range(u.shape[1]):
            for n in range(states):
                b_n, c_n = b[row, t, n], c[row, t, n]
                for e in range(channels):
                    step = delta[row, t, e]
                    state = _exp(step * a[way, n, e]) * h[n, e] + step * u[row, t, e] * b_n
                    h[n, e] = state
                    y[row, t, e] += c_n * state


@_kernel
def _advance(u: np.ndarray, delta: np.ndarray, a: np.ndarray, b: np.ndarray, h: np.ndarray, decay: np.ndarray) -> None:
    """Fills h[1:] and `decay` for one chunk, from h[0]."""
    for t in range(len(u)):
        before, after, decay_t, u_t, delta_t = h[t], h[t + 1], decay[t], u[t], delta[t]
        for n in range(a.shape[0]):
            b_n = b[t, n]
            for e in range(a.shape[1]):
                decay_t[n, e] = _exp(delta_t[e] * a[n, e])
            for e in range(a.shape[1]):
                after[n, e] = decay_t[n, e] * before[n, e] + delta_t[e] * u_t[e] * b_n


@_kernel
def backward(
    start: int,
    stop: int,
    u: np.ndarray,
    delta: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    c: np.ndarray,
    dy: np.ndarray,
    du: np.ndarray,
    ddelta: np.ndarray,
    da: np.ndarray,
    db: np.ndarray,
    dc: np.ndarray,
) -> None:
    """`da` comes in as zeros, with one (states, channels) gradient for each row."""
    ways, states, channels = a.shape
    length = u.shape[1]
    chunks = (length + _CHUNK - 1) // _CHUNK
    h = np.empty((_CHUNK + 1, states, channels), np.float32)
    decay = np.empty((_CHUNK, states, channels), np.float32)
    entry = np.zeros((chunks, states, channels), np.float32)
    for row in range(start, stop):
        a_row = a[row % ways]
        for chunk in range(chunks - 1):
            part = slice(chunk * _CHUNK, (chunk + 1) * _CHUNK)
            h[0] = entry[chunk]
            _advance(u[row, part], delta[row, part], a_row, b[row, part], h, decay)
            entry[chunk + 1] = h[_CHUNK]
        dh = np.zeros((states, channels), np.float32)
        d_input, d_rate = np.zeros(channels, np.float32), np.zeros(channels, np.float32)
        for chunk in range(chunks - 1, -1, -1):
            first, last = chunk * _CHUNK, min((chunk + 1) * _CHUNK, length)
            h[0] = entry[chunk]
            _advance(u[row, first:last], delta[row, first:last], a_row, b[row, first:last], h, decay)
            for t in range(last - 1, first - 1, -1):
                i = t - first
                for n in range(states):
                    b_n, c_n = b[row, t, n], c[row, t, n]
                    b_sum, c_sum = float32(0), float32(0)
                    for e in range(channels):
                        total = dh[n, e] + dy[row, t, e] * c_n
                        c_sum += dy[row, t, e] * h[i + 1, n, e]
                        b_sum += total * delta[row, t, e] * u[row, t, e]
                        d_input[e] += total * b_n
                        dh[n, e] = total * decay[i, n, e]
                    for e in range(channels):
                        d_exponent = dh[n, e] * h[i, n, e]
                        d_rate[e] += d_exponent * a_row[n, e]
                        da[row, n, e] += d_exponent * delta[row, t, e]
                    db[row, t, n], dc[row, t, n] = b_sum, c_sum
                for e in range(channels):
                    du[row, t, e] = d_input[e] * delta[row, t, e]
                    ddelta[row, t, e] = d_input[e] * u[row, t, e] + d_rate[e]
                    d_input[e], d_rate[e] = 0, 0
