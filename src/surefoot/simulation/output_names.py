"""Read the names of outputs, such as "energy", "site_position:tcp" or "contact_force:pad:cube"."""

from collections.abc import Iterable
from typing import NamedTuple

from surefoot import checks
from surefoot.errors import ArgumentError, unknown_name
from surefoot.model.model import Model
from surefoot.physics.outputs import OUTPUTS, Output
from surefoot.physics.world import World


class Request(NamedTuple):
    """The name of an output, parsed: all about it that a kernel's code depends on."""

    kind: str
    picked: tuple[int, ...] = ()  # the numbers of bodies or sites, and ~number for a shape

    @property
    def type(self) -> type[Output]:
        """The cost is a plain number, which the user's function sets."""
        return Output if self.kind == "cost" else OUTPUTS[self.kind]

    def shape(self, model: Model) -> tuple[int, ...]:
        return self.type.shape(model, bool(self.picked))

    def new(self, world: World, *, is_instant: bool = False) -> Output:
        return self.type(world, self.picked, is_instant)

    def fits(self, model: Model) -> bool:
        """Whether `parse` could have made it."""
        if self.kind not in OUTPUTS or len(self.picked) > self.type.max_picks:
            return False
        numbers = _numbers(model, self.type.picks).values()
        return all(type(each) is int and each in numbers for each in self.picked)


def as_list(outputs: Iterable[str] | str | None) -> list[str]:
    """The names as the caller gave them, not yet checked."""
    if not isinstance(outputs, Iterable | None):
        raise ArgumentError(f"outputs must be a list of names, not {outputs!r}")
    return [outputs] if isinstance(outputs, str) else list(outputs or ())


def parse(model: Model, name: object, others: Iterable[str] = ()) -> Request:
    """`others` are the kinds that may be asked for besides `OUTPUTS`."""
    kind, colon, rest = name.partition(":") if isinstance(name, str) else (name, "", "")
    request = Request(checks.one_of("output", kind, [*OUTPUTS, *others]))
    if not colon:
        return request
    if not (picks := request.type.picks):
        raise ArgumentError(f"the output {kind!r} takes no name after it; ask for it whole")
    numbers = _numbers(model, picks)
    if rest in numbers:
        return request._replace(picked=(numbers[rest],))
    # A part's own name may hold colons too.
    colons = [k for k, letter in enumerate(rest) if letter == ":" and request.type.max_picks > 1]
    splits = [(rest[:k], rest[k + 1 :]) for k in colons]
    pairs = [split for split in splits if all(each in numbers for each in split)]
    if len(pairs) > 1:
        raise ArgumentError(f"the output {name!r} could be of {pairs[0]} or of {pairs[1]}")
    if request.type.max_picks == 1 and rest.partition(":")[0] in numbers:
        raise ArgumentError(f"the output {kind!r} takes one name, and {name!r} has two")
    if not pairs:
        unknown = next(x for x in (splits[0] if len(splits) == 1 else [rest]) if x not in numbers)
        raise ArgumentError(f"in {name!r}: {unknown_name(' or '.join(picks), unknown, numbers)}")
    return request._replace(picked=tuple(numbers[each] for each in pairs[0]))


def _numbers(model: Model, picks: tuple[str, ...]) -> dict[str, int]:
    """The parts' numbers by name. Where two kinds share a name, the first in `picks` wins."""
    return {
        name: ~number if part == "shape" else number
        for part in reversed(picks)
        for number, name in enumerate(getattr(model, f"{part}_names"))
        if name
    }
