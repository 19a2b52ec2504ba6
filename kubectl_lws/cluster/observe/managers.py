"""Who wrote each field of an object, from its `managedFields`.

The API server notes the writer of a field before admission runs. So what a person or a tool wrote has a
manager, and what a webhook or a mutating policy added has none.
"""

import json
from typing import NamedTuple

from kubectl_lws.objects import Obj

# Stands for whoever wrote an object whose managedFields have been cleared.
UNKNOWN = "(unknown)"


class Managers(NamedTuple):
    """The managers of one place in an object."""

    # For each entry of managedFields that reaches this place: its manager, and its fields from here on.
    listed: tuple["_ManagedFields", ...]
    # Those that manage a list or a map around this place as a whole.
    around: frozenset[str] = frozenset()

    @property
    def names(self) -> frozenset[str]:
        """Whoever manages this place, or anything in it."""
        return self.around.union(entry.manager for entry in self.listed)

    def key(self, *path: str) -> "Managers":
        found = self
        for name in path:
            found = found._step([f"f:{name}"])
        return found

    def item(self, item: Obj) -> "Managers":
        """A list's item goes by some of its fields, as in `k:{"name":"server"}`."""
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
