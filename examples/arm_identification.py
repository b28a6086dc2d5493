"""Find an arm's masses, joint friction, damping and delay from a log of its targets and encoders.

The Jacobian of the whole trajectory comes from forward mode, and Gauss-Newton does the rest.
"""

import matplotlib.pyplot as plt
import numpy as np
import torch
from scipy.optimize import least_squares

import surefoot as sf

NAMES = [f"{what} {k}" for what in ("mass", "friction", "damping") for k in (1, 2, 3)] + ["delay"]
TRUTH = np.array([2.0, 1.2, 0.6, 0.5, 0.3, 0.1, 0.8, 0.4, 0.1, 0.024])  # kg, N m, N m s and s
GUESS = np.array([1.0, 1.0, 1.0, 0.2, 0.2, 0.2, 0.3, 0.3, 0.3, 0.01])
PERIOD, CONTROLS, NOISE = 0.01, 800, 2e-4  # s between rows of the log; and rad

builder = sf.Builder()
for k, (parent, kp) in enumerate([("world", 40.0), ("link0", 20.0), ("link1", 6.0)]):
    position = (0, 0, -0.3 if k else 1.0)
    link = builder.add_body(
        f"link{k}", parent, position=position, mass=1.0, com=(0, 0, -0.15), inertia=[0.01] * 3
    )
    builder.add_joint(link, "revolute", axis=(0, 1, 0), armature=0.01)
    builder.add_actuator(link, "position", kp=kp, kd=0.02 * kp)
model = builder.build()
times = PERIOD * torch.arange(CONTROLS, dtype=torch.float64)
rates = torch.tensor([[1.1, 4.3, 9.7], [1.7, 5.9, 12.1], [2.3, 7.1, 15.3]])  # rad/s
targets = (torch.sin(times[:, None, None] * rates) / rates.sqrt()).sum(2) / 2


def simulate(sim, values):
    """The joints' angles after each row of targets, which arrive late."""
    masses, friction, damping, delay = values.split(3)
    rows = (torch.arange(CONTROLS) - delay / PERIOD).clamp(min=0)
    before, share = rows.detach().long(), rows.frac()[:, None]
    late = (1 - share) * targets[before] + share * targets[(before + 1).clamp(max=CONTROLS - 1)]
    params = {"joint_friction": friction, "joint_damping": damping}
    params["body_mass"] = torch.cat([masses.new_zeros(1), masses])
    return sim.rollout(sim.state(), late, round(PERIOD / sim.dt), params=params).q[:, 0]


def main():
    # The log stands for a real arm's: it has finer steps than the fit, and noise.
    log = simulate(sf.Simulator(model, 0.0005, "float64"), torch.tensor(TRUTH))
    log += torch.tensor(np.random.default_rng(0).normal(0, NOISE, log.shape))
    sim, guesses = sf.Simulator(model, 0.0025, "float64"), []

    def errors(logarithms):
        return (simulate(sim, logarithms.exp()) - log).ravel()

    def jacobian(x):
        guesses.append(np.exp(x))
        print(f"rms error {errors(torch.tensor(x)).square().mean().sqrt():.5f} rad")
        return torch.func.jacfwd(errors)(torch.tensor(x)).numpy()

    found = np.exp(
        least_squares(lambda x: errors(torch.tensor(x)).numpy(), np.log(GUESS), jacobian).x
    )
    for name, value, truth in zip(NAMES, found, TRUTH, strict=True):
        print(f"{name:11}{value:8.4f}, {value / truth - 1:+.2%} from the truth")

    _, (left, right) = plt.subplots(1, 2, figsize=(8, 3), layout="constrained")
    for values, label in ((GUESS, "first guess"), (found, "fitted")):
        left.plot(times, (simulate(sim, torch.tensor(values)) - log)[:, 2], label=label)
    left.set(xlabel="time (s)", ylabel="error of the last joint (rad)")
    left.legend()
    right.plot(np.array(guesses) / TRUTH, label=NAMES)
    right.set(xlabel="iteration", ylabel="guess / truth")
    right.legend(ncols=2, fontsize=7)
    plt.savefig("arm_identification.png")
    print("saved arm_identification.png")
    return found / TRUTH


if __name__ == "__main__":
    main()
