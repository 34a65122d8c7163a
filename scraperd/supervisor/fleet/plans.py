"""Spares an engine the part of a plan that it has already."""

import msgspec

from scraperd.protocol.engine_messages import Plan


def as_change(plan: Plan, before: Plan | None) -> Plan:
    known = {task.id: task for task in before.tasks} if before else {}
    kept = {task.id for task in plan.tasks if known.get(task.id) == task}
    return msgspec.structs.replace(plan, tasks=[task for task in plan.tasks if task.id not in kept], kept=kept)
