"""Drive robots with wild controls, and hold each world's gradient to central differences."""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np

import surefoot as sf

SECONDS, HOLD = 0.1, 0.02  # in all, and between new controls
NUDGES = 1e-5, 1e-6, 1e-7, 1e-8, 1e-9
STEADY, ALLOWED = 1e-4, 1e-3  # between the differences of two nudges, and from them to the gradient


def compare(slope, rise):
    """Each world's relative error of `slope`, and whether it is right on one side of a kink.

    `rise(nudge)` is how much the loss rises over that distance. A central difference is steady if
    the next nudge gives the same. The worst of the steady ones counts, and NaN means that none is.
    """
    ahead, behind = (np.array([rise(side * x) / (side * x) for x in NUDGES]) for side in (1, -1))
    central = (ahead + behind) / 2
    is_steady = np.abs(np.diff(central, axis=0)) < STEADY * np.abs(central[1:])
    errors = np.abs(central[1:] - slope) / np.where(is_steady, np.abs(central[1:]), np.nan)
    # Across a kink the central difference is steady too, but it is the mean of two slopes.
    one_sided = np.minimum(np.abs(ahead - slope), np.abs(behind - slope))[1:]
    is_explained = (one_sided < ALLOWED * np.abs(slope)) | ~(errors > ALLOWED)
    worst = np.fmax.reduce(errors)
    return worst, (worst > ALLOWED) & is_explained.all(axis=0)


def wild_controls(model, shape, rng):
    """Anywhere in each control's range, or else ±3 rad or the full effort."""
    is_torque = np.array(model.actuator_types) == "torque"
    span = np.where(is_torque & np.isfinite(model.actuator_effort), model.actuator_effort, 3.0)
    limits = model.actuator_ctrl_limits.T
    return rng.uniform(*np.where(np.isfinite(limits), limits, [-span, span]), (*shape, model.nu))


def examine(model, worlds, dt, rng):
    """The comparison for each input, and how many worlds were flagged or end in contact."""
    sim = sf.Simulator(model, dt, "float64")
    start = sim.state(worlds, keyframe=next(iter(model.keyframe_names), None))
    substeps = max(1, round(HOLD / sim.dt))
    ctrls = wild_controls(model, (round(SECONDS / (substeps * sim.dt)), worlds), rng)
    sizes = {n: np.repeat(getattr(model, n)[None], worlds, 0) for n in ("body_mass", "shape_size")}
    given = {"ctrl": ctrls, "q": start.q, "v": start.v} | sizes
    seeds = {"q": rng.normal(size=start.q.shape), "v": 0.1 * rng.normal(size=start.v.shape)}

    def run(method, ctrl, q, v, **params):
        return method(start.replace(q=q, v=v), ctrl, substeps, params=params, keep="final")

    path, tape = run(sim.record, **given)
    grads = tape.backward(final=seeds)
    found = {}
    for name, gradient in {"ctrl": grads.ctrl, "q": grads.q, "v": grads.v, **grads.params}.items():
        direction = rng.normal(size=gradient.shape) * (given[name] if name in sizes else 1)

        def rise(nudge, name=name, direction=direction):
            final = run(sim.rollout, **given | {name: given[name] + nudge * direction}).final
            return sum(
                np.vecdot(getattr(final, n) - getattr(path.final, n), seeds[n]) for n in seeds
            )

        terms = np.moveaxis(gradient * direction, int(name == "ctrl"), 0)
        found[name] = compare(terms.reshape(worlds, -1).sum(axis=1), rise)
    touching = len(np.unique(sim.contacts(path.final).world))
    return found, np.count_nonzero(grads.status), touching


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--worlds", type=int, default=64)
    parser.add_argument("--dt", type=float, help="by default the file's")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", sf.SurefootWarning)
    print(f"{'file':44} touching  flagged  steady  kinks  wrong  worst error")
    failed = False
    for file in arguments.files:
        name = "/".join(file.parts[-2:])
        try:
            model = sf.load(file)
        except sf.FileError:
            print(f"{name:44} is refused")
            continue
        rng = np.random.default_rng(arguments.seed)
        by_input, flagged, touching = examine(model, arguments.worlds, arguments.dt, rng)
        errors, at_kink = map(np.array, zip(*by_input.values(), strict=True))
        errors[at_kink] = np.nan
        row, world = np.unravel_index(np.nan_to_num(errors).argmax(), errors.shape)
        wrong = np.count_nonzero((errors > ALLOWED).any(axis=0))
        counts = f"{touching:8} {flagged:8} {np.isfinite(errors).mean():7.0%} {at_kink.sum():6}"
        worst = f"{errors[row, world]:.1e}, by {list(by_input)[row]} in world {world}"
        print(f"{name:44} {counts} {wrong:6}  {worst}", flush=True)
        failed |= bool(wrong or flagged or np.isnan(errors).all())
    sys.exit(failed)


if __name__ == "__main__":
    main()
