"""Turns colour-mapped PET back into a grey picture that rises with activity, without being told the palette.

A palette is a curve through colour space, and activity is smooth, so pixels that touch hold colours that are near
each other on that curve. Take the colours as nodes of an electric network, joined wherever they touch, and ground
the background: the potential then rises along the curve. Arc length along it gives an even scale.
"""

import numpy as np

from monai_hrnet.compiled import kernel

_BITS = 4
_CURVE_POINTS = 24


@kernel()
def _colour_graph(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each pixel's node, and the nodes' pixel counts, mean colours and contacts."""
    height, width, _ = rgb.shape
    node_of_bin = np.full(1 << (3 * _BITS), -1, np.int32)
    nodes = np.empty((height, width), np.int32)
    sums = np.zeros((len(node_of_bin), 4))
    count = 0
    for i in range(height):
        for j in range(width):
            key = 0
            for channel in range(3):
                key = (key << _BITS) | (rgb[i, j, channel] >> (8 - _BITS))
            if node_of_bin[key] < 0:
                node_of_bin[key] = count
                count += 1
            node = nodes[i, j] = node_of_bin[key]
            for channel in range(3):
                sums[node, channel] += rgb[i, j, channel]
            sums[node, 3] += 1
    contacts = np.zeros((count, count))
    for i in range(height):
        for j in range(width):
            contacts[nodes[i, j], nodes[max(i - 1, 0), j]] += 1
            contacts[nodes[i, j], nodes[i, max(j - 1, 0)]] += 1
    return nodes, sums[:count, 3].copy(), sums[:count, :3] / sums[:count, 3:], contacts + contacts.T


@kernel()
def _levels(rgb: np.ndarray, nodes: np.ndarray, offsets: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    levels = np.empty(nodes.shape, np.float32)
    for i in range(nodes.shape[0]):
        for j in range(nodes.shape[1]):
            level = offsets[nodes[i, j]]
            for channel in range(3):
                level += slopes[nodes[i, j], channel] * rgb[i, j, channel]
            levels[i, j] = max(level, 0.0)
    return levels


def _potential(counts: np.ndarray, colours: np.ndarray, contacts: np.ndarray, ground: np.ndarray) -> np.ndarray:
    squares = np.square(colours).sum(1)
    gaps = squares[:, None] + squares - 2 * colours @ colours.T
    # Long jumps, as at a cut edge or a label, must not short the curve.
    conductance = contacts / np.square(1 + gaps / 4 ** (8 - _BITS))
    np.fill_diagonal(conductance, 0)
    laplacian = np.diag(conductance.sum(1)) - conductance
    potential = np.zeros(len(counts))
    potential[~ground] = np.linalg.solve(laplacian[np.ix_(~ground, ~ground)], counts[~ground])
    return potential


def unmap_colours(rgb: np.ndarray) -> np.ndarray:
    """(h, w, 3) uint8 colours to (h, w) levels in 0..1, with the background at 0."""
    rgb = np.ascontiguousarray(rgb)
    nodes, counts, colours, contacts = _colour_graph(rgb)
    rim = np.bincount(np.concatenate([nodes[0], nodes[-1], nodes[:, 0], nodes[:, -1]]), minlength=len(counts))
    ground = (rim >= min(0.1 * rim.sum(), rim.max())) | (counts > 0.25 * nodes.size)
    if ground.all():
        return (nodes != rim.argmax()).astype(np.float32)
    order = np.argsort(_potential(counts, colours, contacts, ground))[ground.sum() :]

    # Rare colours, which are mostly blends and compression artefacts, count for little in the curve.
    weights = np.sqrt(counts[order])
    rank = (np.cumsum(weights) - weights / 2) / weights.sum()
    group = np.unique((rank * _CURVE_POINTS).astype(int), return_inverse=True)[1]
    members = (group == np.arange(group[-1] + 1)[:, None]) * counts[order]
    curve = members @ colours[order] / members.sum(1, keepdims=True)
    start = np.flatnonzero(ground)[np.square(colours[ground] - curve[0]).sum(1).argmin()]
    curve = np.vstack([colours[start], curve])
    arc = np.r_[0, np.cumsum(np.linalg.norm(np.diff(curve, axis=0), axis=1))]
    tangents = np.gradient(curve, axis=0)
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True) + 1e-9

    point = np.zeros(len(counts), int)
    point[order] = group + 1
    slopes = tangents[point]
    offsets = arc[point] - (slopes * curve[point]).sum(1)
    padding = ground & (np.linalg.norm(colours - curve[0], axis=1) > 3 << (8 - _BITS))
    slopes[padding], offsets[padding] = 0, 0
    levels = _levels(rgb, nodes, offsets, slopes)
    return levels / max(float(levels.max()), 1e-9)
