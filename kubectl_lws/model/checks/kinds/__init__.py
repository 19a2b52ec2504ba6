"""A module for each kind of check, named as its field in `checks`. A new kind is one new module here, with

- `FIELDS`, its own fields beside those of the endpoint, and
- `read(section)`, which returns its `Probe`.
"""

from importlib import import_module
from pkgutil import iter_modules

KINDS = {module.name: import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)}
