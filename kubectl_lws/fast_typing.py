"""The names of `typing` for the modules that a plain render loads. mypy sees the real ones.

Importing `typing` takes an eighth of a small render's time, and at run time only NamedTuple does anything.
"""

from collections import namedtuple

__all__ = ["TYPE_CHECKING", "Any", "NamedTuple", "NoReturn", "Protocol", "TextIO"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NamedTuple, NoReturn, Protocol, TextIO
else:

    class _MakesNamedTuple(type):
        def __new__(cls, name, bases, body):
            # From Python 3.14 on, only a finished class has its annotations.
            fields = body.get("__annotations__") or type(name, (), body).__annotations__
            result = namedtuple(name, fields, defaults=[body[field] for field in fields if field in body])
            for key in body.keys() - fields.keys():
                setattr(result, key, body[key])
            return result

    NamedTuple = type.__new__(_MakesNamedTuple, "NamedTuple", (), {})
    Any = NoReturn = Protocol = TextIO = object
