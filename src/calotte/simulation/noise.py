"""Sensor noise and artifacts. One sequence of kernels serves all sensor kinds, which differ only in parameters."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calotte.geometry.camera import Intrinsics
from calotte.kernel import kernel
from calotte.simulation.primitives import DROPOUT, ROUGHNESS, Solids
from calotte.simulation.raycasting import FAR_PLANE_M, NEAR_PLANE_M
from calotte.simulation.rng import RandomGenerator

type FloatImage = NDArray[np.float32]
type TextureOffset = tuple[float, float]  # (row, column) of the texel at a frame's origin

TEXTURE_SIZE_TEXELS = 512  # a power of two
TEXTURE_GRAIN_TEXELS = 16.0  # the correlation length of the smooth textures
MIN_EDGE_CONTRAST = 0.012  # A pixel is on an edge if the blur changes its inverse depth by more than this fraction.


class NoiseModel(NamedTuple):
    """The parameters of a sensor's noise. Fractions are in [0, 1]. The defaults describe an ideal sensor."""

    min_range: float = 0.1  # metres
    max_range: float = 20.0  # metres
    grain_size: float = 4.0  # pixels: the correlation length of disparity noise and edge jitter
    edge_jitter: float = 0.0  # pixels: the standard deviation of an edge's displacement
    hole_size: float = 0.06  # metres: the size of the holes in surfaces with dropout
    dropout_gain: float = 1.0  # the factor on each solid's dropout
    range_dropout: float = 0.0  # the fraction of pixels that are invalid at max_range
    shadow_disparity: float = 0.0  # pixels at 1 m: the projector's baseline times the focal length
    dilation_radius: float = 0.0  # pixels by which the foreground grows over the background
    blur_radius: float = 0.0  # pixels
    edge_smear: float = 0.0  # the fraction of edge pixels that are blurred across the edge
    edge_dropout: float = 0.0  # the fraction of edge pixels that are invalid
    white_noise: float = 0.0  # metres: independent per pixel, and constant over range
    disparity_noise: float = 0.0  # metres at 1 m: correlated over grain_size, and quadratic in range
    wave_noise: float = 0.0  # as disparity_noise, with five times the correlation length
    quantization_step: float = 0.0  # metres at 1 m: quadratic in range
    speckle_dropout: float = 0.0  # the fraction of single pixels that are invalid
    blob_dropout: float = 0.0  # the fraction of the image in invalid blobs
    blob_outliers: float = 0.0  # the fraction of the image in blobs of wrong depth
    vignette_radius: float = 9.0  # half-diagonals from the image center, beyond which pixels are invalid
    left_margin: float = 0.0  # pixels: the invalid band on the left side
    border_width: float = 0.0  # pixels: the invalid band on the other sides, from registration to a color camera
    max_fill_width: float = 0.0  # pixels that the sensor's hole filling extends a valid depth to the right


def apply_noise(
    true_depth: FloatImage,
    hit_indices: NDArray[np.int32],
    solids: Solids,
    intrinsics: Intrinsics,
    model: NoiseModel,
    rng: RandomGenerator,
) -> NDArray[np.uint16]:
    """Convert the output of `render_solids` to the depth image that a sensor reports: millimetres, 0 if invalid."""
    normal_texture, uniform_texture, white_texture = _make_noise_textures()
    offset = (rng.uniform(0, TEXTURE_SIZE_TEXELS), rng.uniform(0, TEXTURE_SIZE_TEXELS))
    # NO_HIT indexes the appended element.
    dropout = np.append(solids[:, DROPOUT], 0)
    roughness = np.append(solids[:, ROUGHNESS], 0)
    inverse_depth, invalid_mask = _apply_surface_effects(
        true_depth, hit_indices, dropout, roughness, intrinsics, model, normal_texture, uniform_texture, offset
    )
    if model.dilation_radius >= 1:
        inverse_depth = _apply_box_filter(inverse_depth, int(model.dilation_radius), use_maximum=True)
    blurred = _apply_box_filter(inverse_depth, max(int(model.blur_radius), 1), use_maximum=False)
    return _apply_measurement_noise(
        inverse_depth, blurred, invalid_mask, model, normal_texture, uniform_texture, white_texture, offset
    )


@cache
def _make_noise_textures() -> tuple[FloatImage, FloatImage, FloatImage]:
    """Return three periodic textures: smooth standard normal, smooth uniform in [0, 1], and white standard normal."""
    shape = (TEXTURE_SIZE_TEXELS, TEXTURE_SIZE_TEXELS)
    white = np.random.default_rng(0).normal(size=shape)
    axis_frequencies = np.fft.fftfreq(TEXTURE_SIZE_TEXELS)
    frequencies = np.hypot(*np.meshgrid(axis_frequencies, axis_frequencies)) * TEXTURE_GRAIN_TEXELS
    smooth = np.fft.ifft2(np.fft.fft2(white) / (1 + (2 * frequencies) ** 4)).real
    ranks = np.argsort(np.argsort(smooth, axis=None)).reshape(shape)
    uniform = (ranks + 0.5) / ranks.size
    return (smooth / smooth.std()).astype(np.float32), uniform.astype(np.float32), white.astype(np.float32)


@kernel
def _sample_texture(texture: FloatImage, u: float, v: float, offset: TextureOffset, layer: int) -> float:
    """Return the texel at (u, v). Each `layer` adds a different offset, which decorrelates the layers."""
    row = int(v + offset[0] + 97 * layer) & (TEXTURE_SIZE_TEXELS - 1)
    column = int(u + offset[1] + 61 * layer) & (TEXTURE_SIZE_TEXELS - 1)
    return texture[np.uint64(row), np.uint64(column)]


@kernel
def _apply_surface_effects(
    true_depth: FloatImage,
    hit_indices: NDArray[np.int32],
    dropout: NDArray[np.float64],
    roughness: NDArray[np.float64],
    intrinsics: Intrinsics,
    model: NoiseModel,
    normal_texture: FloatImage,
    uniform_texture: FloatImage,
    offset: TextureOffset,
) -> tuple[FloatImage, NDArray[np.bool_]]:
    """Apply the effects that depend on the scene. `dropout` and `roughness` have one element per solid.

    Returns
    -------
    inverse_depth : ndarray of shape (height, width), 1 / metres, with edge jitter and surface roughness
    invalid_mask : ndarray of shape (height, width), the pixels lost to dropout, range or the projector's shadow
    """
    height, width = true_depth.shape
    inverse_depth = np.empty((height, width), np.float32)
    invalid_mask = np.empty((height, width), np.bool_)
    texels_per_pixel = TEXTURE_GRAIN_TEXELS / model.grain_size
    texels_per_meter = TEXTURE_GRAIN_TEXELS / model.hole_size
    row_depths = np.empty(width)
    row_hits = np.empty(width, np.int32)
    for v in range(height):
        # Three short loops are faster than one loop with a long dependency chain.
        for u in range(width):
            jitter_u = _sample_texture(normal_texture, u * texels_per_pixel, v * texels_per_pixel, offset, 0)
            source_u = min(max(int(u + 0.5 + model.edge_jitter * jitter_u), 0), width - 1)
            jitter_v = _sample_texture(normal_texture, u * texels_per_pixel, v * texels_per_pixel, offset, 1)
            source_v = min(max(int(v + 0.5 + model.edge_jitter * jitter_v), 0), height - 1)
            row_depths[u] = true_depth[np.uint64(source_v), np.uint64(source_u)]
            row_hits[u] = hit_indices[np.uint64(source_v), np.uint64(source_u)]

        for u in range(width):
            z = row_depths[u]
            solid_index = row_hits[u]
            # Texture coordinates in metres, so that holes and bumps have a fixed size on the surface.
            x = ((u - intrinsics.cx) / intrinsics.fx + 0.37) * z
            y = ((v - intrinsics.cy) / intrinsics.fy + 0.23) * z
            if roughness[solid_index] > 0:
                bump_u, bump_v = x * TEXTURE_GRAIN_TEXELS * 9, y * TEXTURE_GRAIN_TEXELS * 9
                z += roughness[solid_index] * _sample_texture(normal_texture, bump_u, bump_v, offset, 2)
            inverse_depth[v, u] = 1 / max(z, NEAR_PLANE_M)
            surface_dropout = model.dropout_gain * dropout[solid_index]
            # Range dropout rises linearly from 60 % of max_range.
            total_dropout = surface_dropout + model.range_dropout * max(2.5 * z / model.max_range - 1.5, 0.0)
            invalid_mask[v, u] = (
                total_dropout > 0
                and _sample_texture(uniform_texture, x * texels_per_meter, y * texels_per_meter, offset, 3)
                < total_dropout
            )

        # A pixel is in shadow if a pixel to its right maps to a smaller column of the projector.
        min_projector_u = math.inf
        for u in range(width - 1, -1, -1):
            projector_u = u - model.shadow_disparity * inverse_depth[v, u]
            invalid_mask[v, u] |= projector_u > min_projector_u + 0.5
            min_projector_u = min(min_projector_u, projector_u)
    return inverse_depth, invalid_mask


@kernel
def _apply_box_filter(image: FloatImage, radius: int, use_maximum: bool) -> FloatImage:
    """Return the mean, or the maximum, over a square window that extends `radius` pixels in each direction."""
    height, width = image.shape
    filtered = image.reshape(-1)
    for stride in (1, width):
        source = filtered
        filtered = source.copy()
        margin = radius * stride
        interior = filtered[margin : len(filtered) - margin]
        for shift in range(stride, margin + 1, stride):
            preceding = source[margin - shift :]
            following = source[margin + shift :]
            for i in range(len(interior)):
                interior[i] = (
                    max(interior[i], max(preceding[i], following[i]))
                    if use_maximum
                    else interior[i] + preceding[i] + following[i]
                )
        if not use_maximum:
            for i in range(len(interior)):
                interior[i] /= np.float32(2 * radius + 1)
    return filtered.reshape(height, width)


@kernel
def _apply_measurement_noise(
    inverse_depth: FloatImage,
    blurred_inverse_depth: FloatImage,
    invalid_mask: NDArray[np.bool_],
    model: NoiseModel,
    normal_texture: FloatImage,
    uniform_texture: FloatImage,
    white_texture: FloatImage,
    offset: TextureOffset,
) -> NDArray[np.uint16]:
    """Apply the effects in image space, and return depth in millimetres, 0 if invalid."""
    height, width = inverse_depth.shape
    depth_mm = np.zeros((height, width), np.uint16)
    texels_per_pixel = TEXTURE_GRAIN_TEXELS / model.grain_size
    max_squared_radius = model.vignette_radius**2 * (height * height + width * width) / 4
    has_blobs = model.blob_outliers + model.blob_dropout > 0
    for v in range(int(model.border_width), height - int(model.border_width / 3)):
        hole_width = 0
        last_valid_mm = 0
        for u in range(int(model.left_margin), width - int(model.border_width)):
            fine_u, fine_v = u * texels_per_pixel, v * texels_per_pixel
            coarse_u, coarse_v = u * texels_per_pixel / 5, v * texels_per_pixel / 5
            pixel = np.uint64(v), np.uint64(u)  # Unsigned indices skip numba's check for negative indices.
            disparity = inverse_depth[pixel]
            blurred = blurred_inverse_depth[pixel]
            is_invalid = invalid_mask[pixel]
            white_sample = _sample_texture(white_texture, u, v, offset, 0)

            if abs(blurred - disparity) > MIN_EDGE_CONTRAST * disparity:
                is_invalid |= _sample_texture(uniform_texture, fine_u / 2, fine_v / 2, offset, 4) < model.edge_dropout
                is_smeared = _sample_texture(uniform_texture, coarse_u, coarse_v, offset, 5) < model.edge_smear
                disparity = blurred if is_smeared else disparity
            elif model.blur_radius >= 1:
                disparity = blurred
            has_hit = disparity > 1.5 / FAR_PLANE_M

            disparity += model.disparity_noise * _sample_texture(normal_texture, fine_u, fine_v, offset, 6)
            disparity += model.wave_noise * _sample_texture(normal_texture, coarse_u, coarse_v, offset, 7)
            # The low tail of this sample selects outlier blobs, and the high tail invalid blobs.
            blob_sample = (
                _sample_texture(uniform_texture, coarse_u * 1.5, coarse_v * 1.5, offset, 8) if has_blobs else 0.5
            )
            if blob_sample < model.blob_outliers:
                disparity *= math.exp(0.4 * _sample_texture(normal_texture, coarse_u / 4, coarse_v / 4, offset, 9))
            if model.quantization_step > 0:
                disparity = np.rint(disparity / model.quantization_step) * model.quantization_step
            z = 1 / disparity + model.white_noise * white_sample

            is_invalid |= blob_sample > 1 - model.blob_dropout
            is_invalid |= (
                model.speckle_dropout > 0
                and _sample_texture(uniform_texture, u * 37, v * 29, offset, 10) < model.speckle_dropout
            )
            squared_radius = (u - width / 2) ** 2 + (v - height / 2) ** 2
            is_invalid |= squared_radius * (1 + 0.05 * white_sample) > max_squared_radius
            if has_hit and not is_invalid and model.min_range < z < model.max_range:
                last_valid_mm = int(z * 1000 + 0.5)
                depth_mm[pixel] = last_valid_mm
                hole_width = 0
            else:
                hole_width += 1
                depth_mm[pixel] = last_valid_mm if hole_width <= model.max_fill_width else 0
    return depth_mm
