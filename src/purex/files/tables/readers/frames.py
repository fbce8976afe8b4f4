"""Data frames of pandas, Polars and Arrow; and Parquet files, which are read a frame at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from purex import limits
from purex.errors import InputError
from purex.files.tables.cells import as_cell, tidy
from purex.files.tables.table import BLOCK_CELLS, Block, Table
from purex.files.text import open_bytes
from purex.paths import FilePath

# pandas saves an index that has no name under this one.
_UNNAMED_INDEX = "__index_level_0__"


def is_parquet(path: FilePath) -> bool:
    """Whether a file begins as Parquet does: with its mark, and then a byte that is not text."""
    with open_bytes(path) as file:
        start = file.read(5)
    return start[:4] == b"PAR1" and start[4:] < b"\x20" and start[4:] not in b"\t\r\n"


class Frames(Table):
    """The table in a data frame, or in the Parquet file at a path."""

    def __init__(self, name: str, data: Any, is_path: bool) -> None:
        super().__init__(name, [], "row")
        self._data = data if is_path else _as_frame(data)
        self._is_path = is_path
        self._names: Any = next(
            (frame.columns for frame in self._frames(None, 1) if len(frame)), []
        )
        if not self._names:
            raise InputError(f"{name} is empty.")
        self.header = ["" if name == _UNNAMED_INDEX else tidy(name) for name in self._names]

    def blocks(self, columns: Sequence[int]) -> Iterator[Block]:
        names = [self._names[column] for column in columns]
        first = 1
        for frame in self._frames(names, BLOCK_CELLS // len(names) + 1):
            cells = (_cells(frame.get_column(name)) for name in names)
            yield Block(range(first, first + len(frame)), dict(zip(columns, cells, strict=True)))
            first += len(frame)

    def _frames(self, names: list[str] | None, size: int) -> Iterator[Any]:
        """Frames of up to `size` rows, which have at least the named columns."""
        if not self._is_path:
            yield from (self._data[row : row + size] for row in range(0, len(self._data), size))
            return
        import pyarrow.parquet

        try:
            with open(self._data, "rb") as file:
                parquet = pyarrow.parquet.ParquetFile(file)
                # A small file can stand for any number of cells. Text takes two bytes for each.
                most = limits.MAX_FILE_BYTES // 2
                if parquet.metadata.num_rows * parquet.metadata.num_columns > most:
                    raise InputError(f"{self.name} has over {most:,} cells, the limit.")
                for batch in parquet.iter_batches(size, columns=names):
                    yield _as_frame(pyarrow.Table.from_batches([batch]))
        except (pyarrow.ArrowException, OSError) as error:
            raise InputError(f"{self.name} is damaged, or is not Parquet: {error}") from None


def _as_frame(data: Any) -> Any:
    """A frame of narwhals. An index of pandas becomes a column, unless it only numbers the rows."""
    import narwhals

    if narwhals.dependencies.is_pandas_dataframe(data):
        names = [str(name[-1] if isinstance(name, tuple) else name) for name in data.columns]
        data = data.set_axis(names, axis=1)
        if any(data.index.names) or data.index.dtype.kind not in "iu":
            levels = [
                str(name or f"__index_level_{i}__") for i, name in enumerate(data.index.names)
            ]
            data = data.rename_axis(levels).reset_index(drop={*levels} <= {*names})
    try:
        frame = narwhals.from_native(data)
    except TypeError:
        raise InputError(f"The data must be a path or a data frame, not {type(data)}.") from None
    except narwhals.exceptions.DuplicateError:
        raise InputError("Two columns of the data have the same name.") from None
    return frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame


def _cells(series: Any) -> list[str]:
    gaps = series.is_null().to_list()
    return ["" if gap else as_cell(x) for x, gap in zip(series.to_list(), gaps, strict=True)]
