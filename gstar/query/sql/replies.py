"""What DuckDB's process sends back, besides tables."""

from gstar.errors import GStarError, QueryError

Schema = tuple[list[str], list[str]]
"""Names, and DuckDB's types."""


def unusable_parameter(cause: Exception) -> QueryError:
    return QueryError(
        f"A parameter cannot be used: {cause}. Give numbers, text, times, lists or dicts."
    )


class SqlError(GStarError):
    """DuckDB's message, and the byte of its SQL at which it points."""

    def __init__(self, message: str, byte: int | None) -> None:
        super().__init__(message, byte)
        self.message = message
        self.byte = byte
