"""The port to a pool of workers, which compute the chunks of a study."""

from collections.abc import Callable, Generator, Iterable
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Executor(Protocol):
    """A pool of workers, in this process or in others."""

    def map(
        self, prepare: Callable[[], Callable[[Item], Result]], items: Iterable[Item]
    ) -> Generator[Result, None, None]:
        """Yield `prepare()(item)` once for each item, in any order.

        Each process calls `prepare` once, so that it may compile for its own CPU. Items are taken
        only a few per worker ahead of the results that have been consumed. A worker's exception is
        raised here, and closing the generator abandons the work that is under way.
        """

    def close(self) -> None:
        """Stop the workers that this executor started, and leave any others running."""
