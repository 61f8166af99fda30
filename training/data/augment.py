"""The paper's five augmentations (section 3.1) and a flip, on whole batches, on any device.

Pixels are floats from 0 to 255: photos × RGB × height × width.
"""

import math
from collections.abc import Collection, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from training.params import Augmentation

_AREA = (0.10, 0.95)
_ASPECT = (3 / 4, 4 / 3)
_ROTATED_SHARE = 0.3
_DEGREES = (30, 60, 90)
_SATURATION = (0.5, 1.5)
_BRIGHTNESS = (0.3, 1.7)
# The paper gives no strengths for its noise.
_BLUR_SIGMA = (0.1, 1.5)
_NOISE_SIGMA = (0.0, 10.0)
_SPECKLED_SHARE = (0.0, 0.01)


def augment(
    photos: Sequence[Tensor],
    size: int,
    steps: Collection[Augmentation],
    random: np.random.Generator,
) -> Tensor:
    """From decoded photos of any size."""
    if "crop" in steps:
        photos = [random_crop(photo, random) for photo in photos]
    pixels = torch.cat([_resized(photo, size) for photo in photos])

    def draw(bounds: tuple[float, float]) -> Tensor:
        return _for_each_photo(random.uniform(*bounds, len(pixels)), pixels)

    if "flip" in steps:
        pixels = torch.where(draw((0, 1)) < 0.5, pixels.flip(3), pixels)
    if "rotate" in steps:
        turned = np.flatnonzero(random.random(len(pixels)) < _ROTATED_SHARE).tolist()
        if turned:
            pixels[turned] = rotate(pixels[turned], random.choice(_DEGREES, len(turned)))
    if "hsv" in steps:
        pixels = scale_hsv(pixels, draw(_SATURATION), draw(_BRIGHTNESS))
    if "noise" in steps:
        generator = torch.Generator(pixels.device).manual_seed(int(random.integers(2**63)))
        pixels = blur(pixels, draw(_BLUR_SIGMA))
        pixels = add_noise(pixels, draw(_NOISE_SIGMA), draw(_SPECKLED_SHARE), generator)
    return pixels


def random_crop(photo: Tensor, random: np.random.Generator) -> Tensor:
    _, rows, columns = photo.shape
    area = rows * columns * random.uniform(*_AREA)
    aspect = math.exp(random.uniform(*np.log(_ASPECT)))
    width, height = math.sqrt(area * aspect), math.sqrt(area / aspect)
    shrink = min(1, columns / width, rows / height)  # Keeps the aspect.
    width, height = max(1, int(width * shrink)), max(1, int(height * shrink))
    left, top = random.integers(columns - width + 1), random.integers(rows - height + 1)
    return photo[:, top : top + height, left : left + width]


def rotate(pixels: Tensor, degrees: np.ndarray) -> Tensor:
    """Anticlockwise. The corners mirror the photo, so that the model never learns a fill."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    maps = np.stack([cos, -sin, 0 * cos, sin, cos, 0 * cos], axis=1).reshape(-1, 2, 3)
    grid = F.affine_grid(torch.from_numpy(maps).to(pixels), list(pixels.shape), align_corners=False)
    return F.grid_sample(pixels, grid, padding_mode="reflection", align_corners=False)


def scale_hsv(pixels: Tensor, saturation: Tensor, brightness: Tensor) -> Tensor:
    """Scales S and V, each up to its maximum, and keeps the hue, without leaving RGB."""
    value = pixels.amax(dim=1, keepdim=True).clamp(min=1e-3)
    chroma = (value - pixels.amin(dim=1, keepdim=True)).clamp(min=1e-3)
    saturated = value - (value - pixels) * torch.minimum(saturation, value / chroma)
    return saturated * torch.minimum(brightness, 255 / value)


def blur(pixels: Tensor, sigma: Tensor) -> Tensor:
    offsets = torch.arange(-3, 4, device=pixels.device)
    kernels = (-offsets.square() / (2 * sigma.square())).softmax(dim=3).repeat_interleave(3, dim=0)
    planes = F.pad(pixels, [3] * 4, mode="replicate").flatten(0, 1)[None]
    planes = F.conv2d(planes, kernels, groups=len(kernels))
    return F.conv2d(planes, kernels.transpose(2, 3), groups=len(kernels)).reshape(pixels.shape)


def add_noise(
    pixels: Tensor, sigma: Tensor, speckled: Tensor, generator: torch.Generator
) -> Tensor:
    """Gaussian noise, then salt and pepper on the share `speckled` of all pixels."""
    noisy = pixels + sigma * torch.empty_like(pixels).normal_(generator=generator)
    lot = torch.empty_like(pixels[:, :1]).uniform_(generator=generator)
    return torch.where(lot < speckled, 255.0 * (lot < speckled / 2), noisy.clamp(0, 255))


def mix_up(inputs: Tensor, targets: Tensor, random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Blends each photo, or its features, and its label with the one before it in the batch."""
    shares = random.random(len(inputs))
    return (
        inputs.lerp(inputs.roll(1, dims=0), _for_each_photo(shares, inputs)),
        targets.lerp(targets.roll(1, dims=0), _for_each_photo(shares, targets)),
    )


def _resized(photo: Tensor, size: int) -> Tensor:
    return F.interpolate(photo[None].float(), (size, size), mode="bilinear", antialias=True)


def _for_each_photo(values: np.ndarray, batch: Tensor) -> Tensor:
    return torch.from_numpy(values).to(batch).view(-1, *[1] * (batch.dim() - 1))
