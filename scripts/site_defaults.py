"""A Griffe extension: a signature shows the value of a default that is a private constant."""

from importlib import import_module

import griffe


class ConstantDefaults(griffe.Extension):
    def on_function_instance(self, *, func, **_):
        for parameter in func.parameters:
            parameter.default = resolved(parameter.default, func.module.path)


def resolved(default, module):
    if isinstance(default, griffe.ExprTuple):
        return griffe.ExprTuple([resolved(each, module) for each in default.elements])
    if isinstance(default, griffe.ExprName) and default.name.isupper():
        value = getattr(import_module(module), default.name, None)
        if isinstance(value, tuple | str | int | float):
            return repr(value)
    return default
