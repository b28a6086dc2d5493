"""Trees of boxes round moving triangles or edges. A block of worlds walks one together."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce

from surefoot.compiler import (
    Array,
    Index,
    Mask,
    Variable,
    argument,
    branch,
    function,
    index,
    leave_unless,
    loop,
    scratch,
    table,
    when,
)
from surefoot.physics.collision.bounds import Bounds


@dataclass(slots=True)
class _Node:
    after: Index  # the first node that is not below it
    first: Index  # a leaf's items
    stop: Index


def item_vertices(name: str, item: Index) -> list[Index]:
    count = 3 if name == "triangles" else 2
    return [table(f"{name}.vertices", Index)[item * count + k] for k in range(count)]


class BoxTree:
    @function
    def __init__(self, name: str, of_vertices: Array[Bounds]) -> None:
        """`name` is "triangles" or "edges"."""
        self._nodes, self._count = table(f"{name}.node", _Node), argument(f"{name}.nodes")
        self.items, self._boxes = scratch(Bounds, name), scratch(Bounds, f"{name}.nodes")
        for item in loop(0, argument(name)):
            boxes = (of_vertices[vertex] for vertex in item_vertices(name, item))
            self.items[item] = reduce(Bounds.joined, boxes)
        for number in loop(0, self._count, reverse=True):
            node = self._nodes[number]
            with branch(is_leaf := node.first < node.stop):
                whole = Variable(self.items[node.first])
                for item in loop(node.first + 1, node.stop):
                    whole.set(whole.get().joined(self.items[item]))
                self._boxes[number] = whole.get()
            with branch(~is_leaf):
                first = self._boxes[number + 1]
                self._boxes[number] = first.joined(self._boxes[self._nodes[number + 1].after])

    @property
    def whole(self) -> Bounds:
        return self._boxes[0]

    def query(
        self, enters: Callable[[Bounds], Mask], among: Mask, start: Index | int = 0
    ) -> Iterator[Index]:
        """Visit the items whose boxes pass `enters` in the worlds `among`, from node `start` on."""
        place = Variable(index(start))
        for _ in loop(0, self._count):
            leave_unless((number := place.get()) < self._count)
            node = self._nodes[number]
            place.set(node.after)
            with branch((among & enters(self._boxes[number])).any()):
                place.set(number + 1)
                for item in loop(node.first, node.stop):
                    with when(among & enters(self.items[item])):
                        yield item
