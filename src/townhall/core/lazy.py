"""A read-only list that builds its items on demand, to save memory."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar, overload

T = TypeVar("T")


class LazyList(Sequence[T]):
    """A sequence whose items are `make(row)` for each of `rows`. Items are not cached."""

    def __init__(self, make: Callable[[int], T], rows: Sequence[int]) -> None:
        self._make = make
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, index: int) -> T: ...

    @overload
    def __getitem__(self, index: slice) -> list[T]: ...

    def __getitem__(self, index: int | slice) -> Any:
        rows = self.rows
        return (
            list(map(self._make, rows[index]))
            if isinstance(index, slice)
            else self._make(rows[index])
        )

    def __iter__(self) -> Iterator[T]:
        return map(self._make, self.rows)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)
