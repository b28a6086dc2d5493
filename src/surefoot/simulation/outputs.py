"""`Outputs`: what one `step` or `measure` was asked for."""

from collections.abc import Iterator, KeysView

from surefoot.errors import MissingKeyError
from surefoot.simulation.arrays import AnyArray


class Outputs:
    """The outputs of one `step` or `measure`, as attributes or by name. `dict` gives them all."""

    def __init__(self, **arrays: AnyArray) -> None:  # torch.compile cannot make a SimpleNamespace
        for name, array in arrays.items():
            setattr(self, name, array)

    def __repr__(self) -> str:
        return f"Outputs({', '.join(f'{name}={x!r}' for name, x in vars(self).items())})"

    def __getattr__(self, name: str) -> AnyArray:
        raise AttributeError(self._lack_of(name))

    def __getitem__(self, name: str) -> AnyArray:
        if name not in vars(self):
            raise MissingKeyError(self._lack_of(name))
        return vars(self)[name]

    def keys(self) -> KeysView[str]:
        """Their names."""
        return vars(self).keys()

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def _lack_of(self, name: str) -> str:
        held = ", ".join(vars(self)) or "none"
        return f"there is no output {name!r}, since outputs= asked for {held}"
