"""Write a policy as ONNX, with its normalisation inside and its inputs described."""

import json
from typing import Any

from surefoot.envs.registry import TaskName
from surefoot.envs.runner import Runner
from surefoot.errors import needs_extra
from surefoot.files import VERSIONS, PathLike, check_destination, with_suffix, write_file
from surefoot.learn.options import comparable
from surefoot.learn.run import Run

_OPSET, _IR_VERSION = 13, 7  # old enough for the runtimes on robots


def export(folder: PathLike, out: PathLike, *, task: TaskName | None = None) -> dict[str, Any]:
    """Write a trained policy as ONNX, with its normalisation inside.

    The input "observation" is (batch, observation size), and the output "action" is
    (batch, action size), from −1 to 1. Both are float32. A policy with a history or a recurrent
    state also takes "memory", which is zeros at first, and gives "next_memory".

    Args:
        folder: The folder that `train` wrote, or its checkpoint. An unfinished run gives a warning.
        out: A name that ends in .onnx. A file that is there is replaced only if it is empty or a
            policy that Surefoot wrote.
        task: Where the task is, if not where the checkpoint says, in any form that `train` takes.

    Returns:
        The description, which the ONNX metadata "surefoot" also holds, as JSON: "version", "task",
        "period" (s between actions), "observation" (each part's [start, stop] columns),
        "action_size", "memory_size", and the task's "notes" and "constants".
    """
    with needs_extra("export", "train"):
        from onnx import checker, helper

        from surefoot.learn.onnx_graph import policy_graph

    path = check_destination(with_suffix("out", out, ".onnx"), "policy")
    run = Run.finished(folder)
    runner, policy = Runner(run.task(task)), run.policy()
    run.require_fit(runner)
    traced = runner.traced
    description = {
        "version": VERSIONS["policy"],
        "task": run.task_name,
        "period": runner.period,
        "observation": {
            n: [part.start, part.stop] for n, part in traced.observation.slices.items()
        },
        "action_size": traced.action_size,
        "memory_size": policy.memory_size,
        "notes": dict(runner.task.describe()),
        "constants": comparable(dict(runner.task.constants())),
    }

    model = helper.make_model(
        policy_graph(policy),
        producer_name="surefoot",
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    helper.set_model_props(model, {"surefoot": json.dumps(description)})
    checker.check_model(model, full_check=True)
    write_file(path, "policy", model.SerializeToString())
    return description
