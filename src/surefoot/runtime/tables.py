"""The tables that all of a model's kernels are bound to."""

from typing import Any

import numpy as np

from surefoot.compiler.host_memory import HOST
from surefoot.model.model import Model
from surefoot.model.parameters import PARAMETERS
from surefoot.physics.features import Features
from surefoot.physics.layout import Layout, Tables
from surefoot.physics.outputs import OUTPUTS
from surefoot.physics.step import Step
from surefoot.runtime.records import record_size


def max_attempts(model: Model, bounces: bool) -> int:
    """How many parts one step may try. In a pile every body may bounce several times."""
    return 1024 + bounces * 24 * len(model.joint_types)


def model_tables(
    layout: Layout, features: Features, settings: Tables, dtype: np.dtype[Any]
) -> Tables:
    model, tables = layout.model, Step.tables(layout) | settings
    for output in OUTPUTS.values():
        tables |= output.tables(layout)
    tables["max_attempts"] = max_attempts(model, features.bounces)
    tables["record_size"] = record_size(model, features)
    starts = model.quaternion_starts
    tables |= {"quaternions": len(starts), "quaternion_start": starts}
    tables |= {f"params.{name}": getattr(model, name).reshape(-1) for name in PARAMETERS}
    for name, table in tables.items():
        if not isinstance(table, int):
            element = dtype if table.dtype.kind == "f" else np.dtype(np.int64)
            tables[name] = np.ascontiguousarray(HOST.put(table, element))
    return tables
