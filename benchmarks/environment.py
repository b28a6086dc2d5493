"""Time a whole step of the walking task beside its physics alone, under the same controls."""

import gymnasium
import numpy as np

import scene
import surefoot as sf
import surefoot.envs


def main():
    parser = scene.parser(__doc__)
    parser.add_argument("--worlds", type=int, default=1024)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()

    env = gymnasium.make_vec(
        "surefoot/QuadrupedWalk-v0", options.worlds, robot=options.urdf, threads=options.threads
    )
    actions = np.random.default_rng(0).uniform(-0.4, 0.4, (50, options.worlds, 12)).astype("f4")
    runner, (model, dt, substeps, *_) = env.batch.runner, env.task.physics()
    env.reset(seed=0)
    first, ctrls = runner.traced.state.split(env.batch.worlds.state), []
    for action in actions:
        ctrls.append(runner.controls(env.batch.worlds, action))
        env.step(action)
    sim = sf.Simulator(model, dt, threads=options.threads)
    start, ctrls = sim.state(q=first["q"], v=first["v"]), np.array(ctrls)

    def whole():
        env.reset(seed=0)
        for action in actions:
            env.step(action)

    def steps():
        state = start
        for ctrl in ctrls:
            state = sim.step(state, ctrl, substeps)

    steps()
    jobs = {"env": whole, "step": steps, "rollout": lambda: sim.rollout(start, ctrls, substeps)}
    seconds = scene.time_in_turn(jobs, options.rounds)
    print(f"{model}, {options.worlds} worlds, {options.threads} thread(s)")
    print(f"{scene.spread(actions[..., 0].size / seconds['env'], ',.0f')} environment steps/s")
    print(f"{scene.spread(seconds['env'] / seconds['step'])} × a call of sim.step for each")
    print(f"{scene.spread(seconds['env'] / seconds['rollout'])} × one sim.rollout for all")


if __name__ == "__main__":
    main()
