"""Train a policy that swings up the cart-pole, by `jit(grad(vmap(scan)))` in plain JAX."""

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np

import surefoot as sf

EPISODES, CONTROLS, SUBSTEPS = 64, 30, 4
ITERATIONS, LEARNING_RATE, FORCE = 600, 0.02, 40.0
SPREAD = np.array([1, np.pi, 1, 2])  # of the first q and v

sim = sf.Simulator(sf.load("cartpole"), dt=0.01)
hanging = sim.state().squeeze()  # one world with no worlds axis, like MJX's Data


def policy(weights, state):
    (cart, angle), (first, bias, second) = state.q, weights
    seen = jnp.r_[cart, jnp.sin(angle), jnp.cos(angle), state.v / 5]
    return jnp.tanh(jnp.tanh(seen @ first + bias) @ second)


def episode(weights, state, controls):
    """The mean cost of one world, and its angles, which are 0 where the pole hangs down."""

    def advance(state, _):
        state = sim.step(state, jnp.r_[FORCE * policy(weights, state), 0], SUBSTEPS)
        (cart, angle), (speed, spin) = state.q, state.v
        error = 1 + jnp.cos(angle) + 0.06 * cart**2 + 0.005 * (speed**2 + spin**2)
        return state, (jnp.sqrt(0.01 + error), angle)

    costs, angles = jax.lax.scan(advance, state, length=controls)[1]
    return costs.mean(), angles


def loss(weights, key):
    """`vmap` becomes the worlds axis, so each step of all the episodes is one native call."""

    def cost_from(x):
        return episode(weights, hanging.replace(q=x[:2], v=x[2:]), CONTROLS)[0]

    starts = SPREAD * jax.random.uniform(key, (EPISODES, 4), minval=-1)
    return jax.vmap(cost_from)(starts).mean()


@jax.jit
def improve(weights, mean, square, number):
    """One step of Adam. The gradient is normalised, since a balanced pole's can be huge."""
    cost, slope = jax.value_and_grad(loss)(weights, jax.random.key(number))
    size = jnp.sqrt(sum(jnp.sum(each**2) for each in slope))
    mean = jax.tree.map(lambda m, g: 0.7 * m + 0.3 * g / size, mean, slope)
    square = jax.tree.map(lambda s, g: 0.95 * s + 0.05 * (g / size) ** 2, square, slope)
    rate = LEARNING_RATE * (1 - number / ITERATIONS)
    weights = jax.tree.map(lambda w, m, s: w - rate * m / (s**0.5 + 1e-8), weights, mean, square)
    return (weights, mean, square), cost


def main(seed=0):
    rng = np.random.default_rng(seed)
    weights = [jnp.array(rng.normal(0, 0.3, shape), "float32") for shape in [(5, 32), 32, 32]]
    zeros = jax.tree.map(jnp.zeros_like, weights)
    learner, costs = (weights, zeros, zeros), []
    for number in range(ITERATIONS):
        learner, cost = improve(*learner, number)
        costs.append(float(cost))
        if number % 50 == 49:
            print(f"iteration {number + 1}: cost {cost:.3f}")

    def swing_up(angle):
        return episode(learner[0], hanging.replace(q=jnp.r_[0, angle]), 3 * CONTROLS)[1]

    tilts = np.arccos(-np.cos(jax.vmap(swing_up)(jnp.linspace(-0.5, 0.5, 16))))

    _, (left, right) = plt.subplots(1, 2, figsize=(8, 2.8), layout="constrained")
    left.plot(costs)
    left.set(xlabel="iteration", ylabel="mean cost")
    right.plot(np.arange(1, 3 * CONTROLS + 1) * SUBSTEPS * sim.dt, tilts.T, "C0", alpha=0.3)
    right.set(xlabel="time (s)", ylabel="angle from upright (rad)")
    plt.savefig("jax_policy.png")
    print(f"the worst pole ends {tilts[:, -1].max():.3f} rad from upright; saved jax_policy.png")
    return tilts[:, -1]


if __name__ == "__main__":
    main()
