"""ISPs of the kind that a user writes: `{type: python, function: examples/isps.py:NAME}`.

No attack setting was tuned on `filmic` or `phone_jpeg`, so they show how the attacks fare on a new ISP.
"""

import cv2
import numpy as np


def _demosaic(raw, info):
    mosaic = cv2.demosaicing(raw, getattr(cv2, f"COLOR_Bayer{info.cfa}2RGB")).astype(np.float32)
    return ((mosaic - info.black_level) / (info.white_level - info.black_level)).clip(0, 1)


def _linear_srgb(raw, info):
    balanced = (_demosaic(raw, info) * info.white_balance).clip(0, 1)
    return (balanced @ np.array(info.color_matrix).T).clip(0, 1).astype(np.float32)


def filmic(raw, info):
    """A median filter, automatic exposure, an S-shaped tone curve and more saturation; 16 bits."""
    linear = cv2.medianBlur(_linear_srgb(raw, info), 3)
    exposed = linear * np.clip(0.2 / (linear.mean() + 1e-3), 0.8, 1.6)
    toned = (exposed * 1.3 / (1 + 0.3 * exposed)).clip(0, 1) ** (1 / 2.2)
    curved = 0.7 * toned + 0.3 * toned**2 * (3 - 2 * toned)
    grey = curved.mean(2, keepdims=True)
    return (65535 * (grey + 1.15 * (curved - grey)).clip(0, 1)).round().astype(np.uint16)


def phone_jpeg(raw, info, quality=85):
    """Smoothed colour, sharpened brightness, and JPEG. A config can set or vary `quality` as an option."""
    rgb = (255 * _linear_srgb(raw, info) ** (1 / 2.2)).round().astype(np.uint8)
    luma, *chroma = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))
    luma = cv2.addWeighted(luma, 1.8, cv2.GaussianBlur(luma, (0, 0), 1.2), -0.8, 0)
    bgr = cv2.cvtColor(cv2.merge([luma, *(cv2.medianBlur(plane, 5) for plane in chroma)]), cv2.COLOR_YCrCb2BGR)
    return cv2.imdecode(cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR_RGB)


def off_colour(raw, info):
    """Badly calibrated on purpose: no white balance or colour matrix, red and blue swapped, the wrong gamma."""
    return (255 * _demosaic(raw, info)[..., ::-1] ** (1 / 1.6)).round().astype(np.uint8)


def plain(raw, info):
    """Bilinear demosaicing and gamma."""
    return (255 * _linear_srgb(raw, info) ** (1 / 2.2)).round().astype(np.uint8)


def hiding(raw, info):
    """`plain`, rolled along by a sixth of the frame. That is no safer, but no proxy's gradients line up with it."""
    return np.roll(plain(raw, info), [side // 6 for side in raw.shape], (0, 1))
