"""A text file as blocks of whole lines."""

import io
from collections.abc import Iterator

from gstar.errors import InputError, LimitError
from gstar.formats.inputs import Input

BLOCK_CHARACTERS = 8 << 20
MAX_LINE = 64 << 20


def blocks(source: Input, encoding: str | None, skip: int) -> Iterator[str]:
    """Each ends in a newline, and not inside double quotes."""
    try:
        with source.open() as raw, io.TextIOWrapper(raw, encoding or "utf-8-sig") as text:
            for _ in range(skip):
                if not text.readline(MAX_LINE):
                    return
            while block := text.read(BLOCK_CHARACTERS):
                lines = [block, text.readline(MAX_LINE)]
                if len(lines[1]) == MAX_LINE:
                    raise LimitError(f"{source.name} has a line of over {MAX_LINE:,} characters.")
                quotes = sum(line.count('"') for line in lines if '"' in line)
                while quotes % 2 and len(lines) < 1000 and (line := text.readline(MAX_LINE)):
                    lines.append(line)
                    quotes += line.count('"')
                block = "".join(lines).removeprefix("\ufeff")
                if "\0" in block:
                    raise UnicodeError("it has NUL bytes")
                yield block if block.endswith("\n") else block + "\n"
    except UnicodeError as error:
        raise InputError(
            f"{source.name} is not {encoding or 'UTF-8'} text ({error}). Name its `encoding`, such "
            "as cp1252 or utf-16, or its `format`."
        ) from None
    except LookupError as error:
        raise InputError(f"{error}. Use one such as utf-8, cp1252 or utf-16.") from None
