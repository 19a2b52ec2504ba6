"""Who wrote each field of an object, from its `managedFields`.

The API server records a field's manager before admission runs. So a field that a person or a tool wrote has a
manager, and one that a webhook or a mutating policy added has none.
"""

import json
from typing import NamedTuple

from kubectl_lws.objects import Obj

# Stands for whoever wrote an object whose managedFields have been cleared.
UNKNOWN = "(unknown)"


class Managers(NamedTuple):
    """The managers of one field, and of everything below it."""

    # The managedFields entries that list this field, each cut down to what is below it.
    listed: tuple["_ManagedFields", ...]
    # The managers that own an enclosing list or map atomically.
    around: frozenset[str] = frozenset()

    @property
    def names(self) -> frozenset[str]:
        return self.around.union(entry.manager for entry in self.listed)

    def key(self, *path: str) -> "Managers":
        found = self
        for name in path:
            found = found._step([f"f:{name}"])
        return found

    def item(self, item: Obj) -> "Managers":
        """managedFields identifies a list item by its keys, as in `k:{"name":"server"}`."""
        steps = {step for entry in self.listed for step in entry.fields if step.startswith("k:")}
        return self._step([step for step in steps if json.loads(step[2:]).items() <= item.items()])

    def _step(self, steps: list[str]) -> "Managers":
        return Managers(
            listed=tuple(
                entry._replace(fields=entry.fields[step])
                for entry in self.listed
                for step in steps
                if step in entry.fields
            ),
            around=self.around.union(entry.manager for entry in self.listed if not entry.fields),
        )


class _ManagedFields(NamedTuple):
    manager: str
    fields: Obj


def managers_of(obj: Obj) -> Managers:
    entries = tuple(
        _ManagedFields(manager=entry.get("manager", UNKNOWN), fields=entry["fieldsV1"])
        for entry in obj["metadata"].get("managedFields") or ()
        if entry.get("fieldsV1")
    )
    tracked = any("f:spec" in entry.fields for entry in entries)
    return Managers(listed=entries, around=frozenset(() if tracked else [UNKNOWN]))
