"""What PyTorch's transforms and compiler cost, beside a plain call and its backward pass."""

import numpy as np
import torch

import scene
import surefoot as sf

WORLDS, CONTROLS, SUBSTEPS, ROUNDS = 64, 10, 4, 15


def main():
    torch.set_num_threads(1)
    model = sf.load("quadruped", floating=True, ground=True, control="position")
    sim = sf.Simulator(model, threads=1)
    many, one = sim.state(WORLDS, q=scene.START), sim.state(q=scene.START).squeeze()
    noise = np.random.default_rng(0).uniform(-0.3, 0.3, (CONTROLS, WORLDS, model.nu))
    ctrls = torch.tensor(scene.START[7:] + noise, dtype=torch.float32)

    def loss(ctrls, state=many):
        for ctrl in ctrls:
            state = sim.step(state, ctrl, SUBSTEPS)
        return state.q.sum()

    def backward(function):
        return lambda: function(ctrls.clone().requires_grad_()).backward()

    jobs = {
        "backward": backward(loss),
        "torch.compile": backward(torch.compile(loss, fullgraph=True)),
        "grad": lambda: torch.func.grad(loss)(ctrls),
        "vmap(grad)": lambda: torch.vmap(torch.func.grad(loss), (1, None))(ctrls, one),
        "jvp": lambda: torch.func.jvp(loss, (ctrls,), (ctrls,)),
    }
    scene.time_in_turn(jobs, 1)
    seconds = scene.time_in_turn(jobs, ROUNDS)
    for name, own in seconds.items():
        ratio = scene.spread(own / seconds["backward"], ".2f")
        print(f"{name:16}{scene.spread(1e3 * own, '.1f') + ' ms':32}{ratio} ×")


if __name__ == "__main__":
    main()
