"""An engine's error: that of its last q against its own at a far shorter step."""

import numpy as np

FINEST, LEAST_REFINEMENT = 1.25e-4, 8


def refined(work):
    """The work at 0.125 ms, or at an eighth of its step if that is shorter."""
    refinement = max(work.twin.opt.timestep / FINEST, LEAST_REFINEMENT)
    return work.with_substeps(round(work.substeps * refinement))


def between(q, exact):
    """The root mean square over the coordinates, and the median over the worlds of `exact`.

    A world that has diverged in either counts as infinitely wrong.
    """
    each = np.sqrt(np.mean((q[: len(exact)] - exact) ** 2, axis=1))
    return np.median(np.where(np.isnan(each), np.inf, each))
