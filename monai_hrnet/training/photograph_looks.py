"""Other sensors, lights and cameras for a picture, so that a network can't learn its few scenes by heart.

Pictures are (1, channels, h, w), in about 0..1.
"""

import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from torch import Tensor

from monai_hrnet.geometry.flows import pixel_grid
from monai_hrnet.geometry.misalignment import cubic_noise
from monai_hrnet.intensity.normalise import normalise
from monai_hrnet.simulation.fields import log_uniform, white_noise


def _blurred(picture: Tensor, sigma: float) -> Tensor:
    return torch.from_numpy(gaussian_filter(picture.numpy(), (0, 0, sigma, sigma)))


def invent_sensor(colours: Tensor, random: np.random.RandomState) -> Tensor:
    """A grey picture, by a random colour map, uneven gain, blur and speckle."""
    channels, shape = colours.shape[1], colours.shape[2:]
    directions = torch.tensor(random.normal(0, random.uniform(1, 4), (3, channels)), dtype=torch.float32)
    phases = torch.tensor(random.uniform(0, 2 * np.pi, (3, 1)), dtype=torch.float32)
    waves = (directions @ colours[0].flatten(1) + phases).sin().view(1, 3, *shape)
    gains = cubic_noise(random, 3, 1, shape) + random.uniform(0, 0.8) * cubic_noise(random, 3, 5, shape)
    picture = _blurred(normalise((waves * gains).sum(1, keepdim=True)), random.uniform(0, 1.3))
    if random.rand() < 0.4:
        looks = random.uniform(3, 30)
        speckle = np.random.default_rng(random.randint(2**31)).standard_gamma(looks, shape, np.float32) / looks
        picture = (picture + 0.1) * torch.from_numpy(speckle)
    return picture


def expose(picture: Tensor, random: np.random.RandomState) -> Tensor:
    gains = torch.tensor(np.exp(random.normal(0, 0.07, (picture.shape[1], 1, 1))), dtype=torch.float32)
    return (picture.clamp_min(0) * gains) ** np.exp(random.normal(0, 0.2))


def _glare(picture: Tensor, random: np.random.RandomState) -> Tensor:
    """A lamp or a warm patch, which the other camera doesn't see."""
    shape = picture.shape[2:]
    centre = torch.tensor(random.uniform(0, shape), dtype=torch.float32)[:, None, None]
    radius = log_uniform(random, 0.015, 0.15) * shape[0]
    distance = (pixel_grid(shape) - centre).square().sum(1, keepdim=True) / radius**2
    return (picture + random.uniform(0.3, 2) / (1 + distance)).clamp_max(1.1)


def relight(picture: Tensor, random: np.random.RandomState) -> Tensor:
    """Some of: other colours, another tone curve, shadows, haze, glare, blur or sharpening, and noise."""
    channels, shape = picture.shape[1], picture.shape[2:]
    if channels > 1 and random.rand() < 0.6:
        grey = picture.mean(1, keepdim=True)
        mixing = random.uniform(0, 1.5) * np.eye(channels) + random.normal(0, 0.4, (channels, channels))
        picture = grey + (torch.tensor(mixing, dtype=torch.float32) @ (picture - grey).flatten(2)).view_as(picture)
    if random.rand() < 0.5:
        picture = picture + random.uniform(0, 0.12) * (random.uniform(3, 10) * picture + random.uniform(0, 7)).sin()
    picture = picture.clamp_min(0) ** np.exp(random.normal(0, 0.25))
    if random.rand() < 0.5:
        shade = cubic_noise(random, 1, random.randint(3, 9), shape) * log_uniform(random, 0.5, 8)
        picture = picture * (random.uniform(0, 0.5) * (shade.tanh() - 0.8)).exp()
    if random.rand() < 0.4:
        haze = (2 * cubic_noise(random, 1, random.randint(3, 7), shape) - 2).sigmoid() * random.uniform(0.4, 1)
        picture = picture + haze * (random.rand() - picture)
    for _ in range(random.poisson(0.5)):
        picture = _glare(picture, random)
    if random.rand() < 0.4:
        picture = picture + random.uniform(-0.7, 1) * (_blurred(picture, random.uniform(0.4, 1.2)) - picture)
    if random.rand() < 0.5:
        picture = picture + log_uniform(random, 0.003, 0.04) * torch.from_numpy(white_noise(random, shape))
    return picture
