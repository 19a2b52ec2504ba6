"""Reads and writes the record's ConfigMap."""

from collections.abc import Callable

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import CONFIG_MAPS, Key
from kubectl_lws.cluster.state.codec import decode, encode
from kubectl_lws.cluster.state.edits import Edit
from kubectl_lws.cluster.state.record import Record
from kubectl_lws.objects import Obj, dig, manifest, owned_by


def edit_record(api: Api, key: Key, edit: Edit) -> None:
    """Edits the record of the set `key`. Without one there is nothing to edit."""

    def attempt() -> None:
        if stored := api.get(CONFIG_MAPS, key.namespace, keys.state_name(key.name)):
            _write(api, key, stored, edit(decode(stored)), owner=None)

    api.despite_conflicts(attempt)


def _write(api: Api, key: Key, stored: Obj | None, record: Record, owner: Obj | None) -> Obj:
    empty = manifest("v1", "ConfigMap", keys.state_name(key.name), key.namespace, keys.owned_labels(key.name))
    wanted = owned_by({**(stored or empty), "data": encode(record, dig(stored, "data"))}, owner)
    if stored is None:
        return api.create(CONFIG_MAPS, key.namespace, wanted)
    return stored if wanted == stored else api.update(CONFIG_MAPS, key.namespace, wanted)


class RecordStore:
    """A driver's copy of the record. If the ConfigMap is deleted or damaged, the driver restores it."""

    def __init__(self, api: Api, key: Key, owner: Obj | None, on_write: Callable[[Obj], None]) -> None:
        self._api, self._key, self._owner, self._on_write = api, key, owner, on_write
        self.config_map: Obj | None = None
        self.record = Record()

    def follow(self, config_map: Obj | None) -> None:
        """Takes in the ConfigMap as the watch shows it, with what `rollout pause` and the like wrote."""
        if config_map is not None and config_map is not self.config_map:
            self.config_map, self.record = config_map, self._read(config_map)

    def restore(self, config_map: Obj | None) -> None:
        """Writes the record again if `config_map` has lost it, since `promote` and `abort` need it there."""
        if not decode(config_map).generation:
            self.edit(lambda record: record)

    def edit(self, edit: Edit) -> None:
        def attempt() -> Obj:
            stored = self._api.get(CONFIG_MAPS, self._key.namespace, keys.state_name(self._key.name))
            return _write(self._api, self._key, stored, edit(self._read(stored)), self._owner)

        written = self._api.despite_conflicts(attempt)
        self._on_write(written)
        self.config_map, self.record = written, decode(written)

    def _read(self, config_map: Obj | None) -> Record:
        stored = decode(config_map)
        return stored if stored.generation else self.record
