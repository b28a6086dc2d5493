"""`Requests`: what the pages ask for. One thread alone serves them, and touches the player."""

from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import Any


class Requests(SimpleQueue[Callable[[], None]]):
    """The callbacks are coroutines, because viser keeps the order of events only for those."""

    def of_event(self, action: Callable[[Any], None]) -> Callable[[Any], Any]:
        """A callback that queues `action(event)`."""

        async def enqueue(event: Any) -> None:
            self.put(partial(action, event))

        return enqueue

    def of_value(self, action: Callable[[Any], None]) -> Callable[[Any], Any]:
        """A callback that queues `action(value)` for a control's new value."""

        async def enqueue(event: Any) -> None:
            if event.client is not None:  # else the server has set the value
                self.put(partial(action, event.target.value))

        return enqueue

    def of_press(self, action: Callable[[], None]) -> Callable[[Any], Any]:
        """A callback that queues `action()` for a button or a key."""
        return self.of_event(lambda _: action())


def show_value(control: Any, value: float | str) -> None:
    """viser sends even a value that has not changed, which would undo what is being typed."""
    if control.value != value:
        control.value = value
