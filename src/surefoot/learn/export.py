"""Write a policy as ONNX, with its normalisation inside and its inputs described."""

import json
from typing import Any

from torch import nn

from surefoot.envs.registry import TaskName
from surefoot.envs.runner import Runner
from surefoot.errors import needs_extra
from surefoot.files import VERSIONS, PathLike, check_destination, with_suffix, write_file
from surefoot.learn.networks import Policy
from surefoot.learn.options import comparable
from surefoot.learn.run import Run

_OPSET, _IR_VERSION = 13, 7  # old enough for the runtimes on robots


def export(folder: PathLike, out: PathLike, *, task: TaskName | None = None) -> dict[str, Any]:
    """Write a trained policy as ONNX, with its normalisation inside.

    The input "observation" is (batch, observation size), and the output "action" is
    (batch, action size), from −1 to 1. Both are float32.

    Args:
        folder: The folder that `train` wrote, or its checkpoint. An unfinished run gives a warning.
        out: A name that ends in .onnx. A file that is there is replaced only if it is empty or a
            policy that Surefoot wrote.
        task: Where the task is, if not where the checkpoint says, in any form that `train` takes.

    Returns:
        The description, which the ONNX metadata "surefoot" also holds, as JSON: "version", "task",
        "period" (s between actions), "observation" (each part's [start, stop] columns),
        "action_size", and the task's "notes" and "constants".
    """
    with needs_extra("export", "train"):
        from onnx import TensorProto, checker, helper, numpy_helper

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
        "notes": dict(runner.task.describe()),
        "constants": comparable(dict(runner.task.constants())),
    }

    weights: list[Any] = []
    nodes, source = [], "observation"
    for k, (operation, constants) in enumerate(_operations(policy)):
        names = [f"weight{k}_{j}" for j in range(len(constants))]
        weights += map(numpy_helper.from_array, constants, names)
        target = "action" if operation == "Tanh" else f"layer{k}"
        nodes.append(helper.make_node(operation, [source, *names], [target]))
        source = target
    inputs, outputs = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", size])]
        for name, size in (("observation", traced.observation.size), ("action", traced.action_size))
    )
    model = helper.make_model(
        helper.make_graph(nodes, "policy", inputs, outputs, weights),
        producer_name="surefoot",
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    helper.set_model_props(model, {"surefoot": json.dumps(description)})
    checker.check_model(model, full_check=True)
    write_file(path, "policy", model.SerializeToString())
    return description


def _operations(policy: Policy) -> list[tuple[str, list[Any]]]:
    """The policy as a chain of ONNX operators, each with its constant inputs."""
    scales = policy.normaliser
    operations = [("Sub", [scales.mean.numpy()]), ("Mul", [scales.scale.numpy()])]
    for layer in policy.layers:
        if isinstance(layer, nn.Linear):
            operations.append(("Gemm", [layer.weight.numpy().T, layer.bias.numpy()]))
        else:
            operations.append(("Elu", []))
    return [*operations, ("Tanh", [])]
