"""The rules for names and labels. LWS admits some that later keep pods from being created."""

import re
from functools import lru_cache

from kubectl_lws import keys
from kubectl_lws.manifests.findings import Spot
from kubectl_lws.model.types import DisaggregatedSet, Role
from kubectl_lws.text import count, shorten

_DNS_LABEL = re.compile(keys.DNS_LABEL)
_LABEL_WORD = re.compile("[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
DNS_FIX = "use up to 63 lowercase letters, digits and inner dashes"
_LABEL_FIX = "use up to 63 letters, digits and inner - _ or ."


def is_dns_label(name: str) -> bool:
    return bool(_DNS_LABEL.fullmatch(name))


def check_dns_label(name: str, spot: Spot) -> None:
    if not is_dns_label(name):
        spot.error(f"'{shorten(name)}' is not a DNS label", DNS_FIX)


@lru_cache(maxsize=1024)
def is_key(key: str) -> bool:
    prefix, slash, name = key.rpartition("/")
    domain = not slash or (len(prefix) <= 253 and all(map(_DNS_LABEL.fullmatch, prefix.split("."))))
    return domain and bool(_LABEL_WORD.fullmatch(name))


def check_metadata(labels: dict[str, str], annotations: dict[str, str], spot: Spot) -> None:
    for key, value in labels.items():
        if not is_key(key):
            spot.at("labels", key).error("this is not a valid label key", f"{_LABEL_FIX}, after any prefix/")
        if value and not _LABEL_WORD.fullmatch(value):
            spot.at("labels", key).error(f"'{shorten(value)}' is not a valid label value", _LABEL_FIX)
    for key in annotations:
        if not is_key(key.lower()):
            spot.at("annotations", key).error("this is not a valid key", f"{_LABEL_FIX}, after any prefix/")


def longest_name(dset: DisaggregatedSet, role: Role) -> str:
    """The longest name among the role's LWS. The revision is not known yet, so 8 letters stand for it."""
    return dset.lws_name(max(dset.slices - 1, 0), role._replace(revision="x" * 8))


def check_length(dset: DisaggregatedSet, role: Role, spot: Spot) -> None:
    if role.hashed:
        limit = 54 if role.size == 1 else 43
    else:
        limit = 52 if role.size == 1 else 51 - len(str(max(role.ordinals() - 1, 0)))
    name = longest_name(dset, role)
    if len(name) > limit:
        cause = f"the LWS name {shorten(name, 80)} has {len(name)} characters, and its limit is {limit}"
        fix = f"cut {count(len(name) - limit, 'character')} from the set's name or the role's"
        spot.error(f"{cause}, or some pods are never created", fix)
