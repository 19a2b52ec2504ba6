"""Says why pods restart, where the change does not make that plain."""

from kubectl_lws import keys
from kubectl_lws.model.revision.hashing import revision
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.text import series


def restart_reasons(old: DisaggregatedSet | None, new: DisaggregatedSet) -> list[str]:
    """Why roles restart whose own templates did not change."""
    if old is None:
        return []

    before = {role.name: role for role in old.roles}
    kept = [role for role in new.roles if role.name in before]
    moved = [role for role in kept if role.revision != before[role.name].revision]
    edited = [role for role in moved if revision(old, [before[role.name]]) != revision(new, [role])]
    reasons = []
    renamed = any(old.lws_name(0, before[role.name]) != new.lws_name(0, role) for role in kept)
    if old.imported != new.imported:
        return [
            f"{keys.IMPORTED} {'changes' if new.imported else 'is removed'}, which decides names and labels"
        ]
    if old.strategy != new.strategy and (renamed or not kept):
        reasons.append(f"the strategy changes to {new.strategy}, so the old LWS drain into new ones")
    elif not moved and kept:
        reasons.append("the pin releases groups of the earlier revision")
    if old.options.restart != new.options.restart:
        return [*reasons, f"{keys.PREFIX}restart changes"]
    if along := [role.name for role in moved if role not in edited]:
        verb = "restarts because it shares" if len(along) == 1 else "restart because they share"
        causes = [f"{role.name}'s" for role in edited if role.lockstep]
        why = f"{series(causes)} revision" if causes else "a revision with other roles than before"
        reasons.append(f"{series(along)} {verb} {why}")
    return reasons
