"""A distinct, colour-blind-safe colour for each agent."""

from functools import cache

import numpy as np

from seedproof.reports.schema import AnyAudit

BASELINE_COLOUR = "#222222"

# Paul Tol's "muted" scheme, made for colour-blind readers, and a grey.
PALETTE = (
    "#332288",
    "#CC6677",
    "#44AA99",
    "#882255",
    "#999933",
    "#88CCEE",
    "#117733",
    "#AA4499",
    "#DDCC77",
    "#888888",
)

# Linear RGB as seen with full colour vision, protanopia and deuteranopia (Machado et al., 2009).
COLOUR_VISION_MATRICES = np.array(
    [
        np.eye(3),
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    ]
)
# The two steps from linear RGB to Oklab, where distance is close to perceived difference.
RGB_TO_LMS = np.array([[0.412, 0.536, 0.051], [0.212, 0.681, 0.107], [0.088, 0.282, 0.630]])
LMS_TO_OKLAB = np.array([[0.210, 0.794, -0.004], [1.978, -2.429, 0.451], [0.026, 0.783, -0.809]])
LIGHTNESS_RANGE = (0.38, 0.8)
"""Darker colours resemble the baseline's, and lighter ones have too little contrast on white."""
MAX_CHROMA = 0.17


def assign_agent_colours(audit: AnyAudit) -> dict[str, str]:
    baseline = audit.settings.baseline
    names = [name for name in audit.agents if name != baseline]
    colours = dict(zip(names, generate_palette(len(names)), strict=True))
    return colours | {baseline: BASELINE_COLOUR}


@cache
def generate_palette(size: int) -> tuple[str, ...]:
    """Extend PALETTE by farthest-point sampling, under the worst of three kinds of colour vision.

    The palette of a smaller `size` is a prefix of the palette of a larger one.
    """
    chosen = list(PALETTE[:size])
    if size > len(chosen):
        candidates = [f"#{r:X}{r:X}{g:X}{g:X}{b:X}{b:X}" for r, g, b in np.ndindex(16, 16, 16)]
        perceived = convert_to_oklab(candidates)
        lightness, chroma = perceived[0, :, 0], np.hypot(*perceived[0, :, 1:].T)
        usable = (
            (lightness > LIGHTNESS_RANGE[0])
            & (lightness < LIGHTNESS_RANGE[1])
            & (chroma < MAX_CHROMA)
        )
        min_distances = np.where(usable, np.inf, -1)
        for index in range(-1, size):
            if index == len(chosen):
                chosen.append(candidates[min_distances.argmax()])
            newest = convert_to_oklab([chosen[index] if index >= 0 else BASELINE_COLOUR])
            min_distances = np.minimum(
                min_distances, np.linalg.norm(perceived - newest, axis=2).min(0)
            )
    return tuple(chosen)


def convert_to_oklab(colours: list[str]) -> np.ndarray:
    """Convert #RRGGBB colours to Oklab, of shape (n_vision_types, n_colours, 3)."""
    srgb = np.array([list(bytes.fromhex(colour[1:])) for colour in colours]) / 255
    linear = np.where(srgb > 0.04045, ((srgb + 0.055) / 1.055) ** 2.4, srgb / 12.92)
    perceived = (linear @ COLOUR_VISION_MATRICES.transpose(0, 2, 1)).clip(0, 1)
    return np.cbrt(perceived @ RGB_TO_LMS.T) @ LMS_TO_OKLAB.T
