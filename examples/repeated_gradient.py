"""Ask for a cart-pole's mass gradient ten times, from five recordings. It never changes."""

import matplotlib.pyplot as plt
import numpy as np

import surefoot as sf

model = sf.load("cartpole")
sim = sf.Simulator(model, dt=1 / 600, dtype="float64")
state, ctrls = sim.state(q=[0, np.pi - 0.1]), np.zeros((10, model.nu))
options = {"params": {"body_mass": model.body_mass}, "outputs": ["joint_force"]}
seed = np.zeros((10, 1, model.nv))
seed[-1] = 1  # the loss is the sum of the last joint forces


def main():
    tapes = [sim.record(state, ctrls, **options)[1] for _ in range(5)]
    gradients = []
    for call, tape in enumerate(tapes + tapes):
        gradients.append(tape.backward(joint_force=seed).params["body_mass"][-2:])
        print(f"call {call + 1:2}: by the cart's and the pole's mass {gradients[-1].tolist()}")
    sf.check_gradients(sim, state, ctrls, seeds={"joint_force": seed}, **options)

    _, axes = plt.subplots(layout="constrained")
    axes.plot(range(1, 11), gradients, "o-", label=model.body_names[-2:])
    axes.set(xlabel="call of backward", ylabel="gradient by mass")
    axes.legend()
    plt.savefig("repeated_gradient.png")
    print("saved repeated_gradient.png")
    return np.array(gradients)


if __name__ == "__main__":
    main()
