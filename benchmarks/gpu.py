"""Time the Go1 scene on a GPU, with its controls and its path in PyTorch's tensors there."""

import numpy as np
import torch

import scene
import surefoot as sf


def measure(sim, worlds, rounds, place):
    generator = torch.Generator(place).manual_seed(0)
    noise = torch.rand((scene.CONTROLS, worlds, 12), generator=generator, device=place)
    ctrls = torch.tensor(scene.LEGS - 0.3, dtype=torch.float32, device=place) + 0.6 * noise
    state = sim.state(worlds, q=scene.START)

    def forward():
        path = sim.rollout(state, ctrls, scene.SUBSTEPS)
        torch.cuda.synchronize(place)
        return path

    def both():
        leaf = ctrls.detach().requires_grad_()
        path = sim.rollout(state, leaf, scene.SUBSTEPS, keep="final", memory_budget=40 * 2**30)
        path.final.q.sum().backward()
        torch.cuda.synchronize(place)

    path, cpu = forward(), sf.Simulator(sim.model, scene.DT, sim.dtype)
    last = cpu.rollout(cpu.state(16, q=scene.START), ctrls[:, -16:].cpu(), scene.SUBSTEPS)
    assert not path.final.status.any() and torch.equal(path.q[:, -16:].cpu(), last.q)
    del path
    both()
    seconds = scene.time_in_turn({"forward": forward, "both": both}, rounds)
    millions = worlds * scene.CONTROLS * scene.SUBSTEPS / 1e6
    return [scene.spread(millions / np.array(times)) for times in seconds.values()]


def main():
    parser = scene.parser(__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--worlds", type=int, nargs="+", default=[4**k for k in range(5, 10)])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    model = scene.surefoot_model(options.urdf)
    sim = sf.Simulator(model, scene.DT, options.dtype, options.device)
    print(f"{model} in {sim.dtype} on {sim.engine.device.driver}")
    print(f"{'worlds':>8}  {'million steps/s':26}with the gradient")
    for worlds in options.worlds:
        forward, both = measure(sim, worlds, options.rounds, torch.device(options.device))
        print(f"{worlds:8,}  {forward:26}{both}", flush=True)


if __name__ == "__main__":
    main()
