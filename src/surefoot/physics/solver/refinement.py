"""Iterative refinement, by which the solver's adjoint and tangent are found in rounds."""

import numpy as np

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Real,
    Variable,
    maximum,
    real,
    scratch,
    table,
    when,
    where,
)
from surefoot.model.default_pose import body_trees
from surefoot.physics.layout import Layout, Tables

MAX_ROUNDS = 200
PLAIN_ROUNDS = 3  # after which a solve that goes on is accelerated


def tables(layout: Layout) -> Tables:
    model = layout.model
    owners = body_trees(model).copy()
    nodes = layout.is_node  # those of one mesh are solved together
    owners[model.vertex_body[nodes]] = -1 - model.vertex_deformable[nodes]
    roots, trees = np.unique(owners[model.joint_body], return_inverse=True)
    return {"trees": len(roots), "dof_tree": trees[model.dof_joint]}


class Anderson:
    """Anderson's acceleration, of depth one. It mends a mode that converges slowly, or diverges."""

    def __init__(self) -> None:
        self._correction, self._step = scratch(Real, "nv"), scratch(Real, "nv")  # the last ones
        self._correction.clear()
        self._step.clear()

    def step(self, correction: Array[Real], is_on: Mask) -> Array[Real]:
        """This round's step: the `correction` itself, or where it `is_on` an accelerated one."""
        largest, along, square = Variable(real(1e-30)), Variable(real(0)), Variable(real(0))
        with when(is_on):
            for dof in correction.each():  # a gradient's squares may be beyond the range of floats
                largest.set(maximum(abs(correction[dof] - self._correction[dof]), largest.get()))
            for dof in correction.each():
                change = (correction[dof] - self._correction[dof]) / largest.get()
                along.add(change * (correction[dof] / largest.get()))
                square.add(change * change)
        share = where(square.get() > 0, along.get() / square.get(), 0)
        for dof in correction.each():
            moved = self._step[dof] + (correction[dof] - self._correction[dof])
            self._step[dof] = correction[dof] - share * moved
            self._correction[dof] = correction[dof]
        return self._step


def still_matters(correction: Array[Real], step: Array[Real], total: Array[Real]) -> Mask:
    """Whether any tree's last step exceeds the tolerance, as a fraction of its total."""
    excess, tolerance = scratch(Real, "trees"), table("tolerance", Real)[0]
    excess.clear()
    for dof in total.each():
        share = maximum(abs(correction[dof]), abs(step[dof])) - tolerance * abs(total[dof])
        excess.add(table("dof_tree", Index)[dof], share)
    matters = Variable(real(0))
    for tree in excess.each():
        matters.set(where(excess[tree] > 0, 1, matters.get()))
    return matters.get() > 0
