"""Is it working?"""

import os
import time
from collections import Counter
from typing import Any

from sessiontail import timestamps
from sessiontail.drivers.heartbeat import listen
from sessiontail.drivers.standing import standings
from sessiontail.ledger import Ledger
from sessiontail.ledger.files import Reported
from sessiontail.settings.profile import Profile


def status(ledger: Ledger, profile: Profile) -> dict[str, Any]:
    everything = list(standings(ledger, profile, ledger.documents.all()))
    archived = [each.document for each in everything if each.document.line_count]
    states = Counter(each.state for each in everything)
    deliveries = ledger.deliveries.to(profile.server or "")
    spent, limit = ledger.spending.on(time.time()), profile.settings.flush.max_tokens_per_day
    delivered = [each.delivered_at for each in deliveries if each.delivered_at]
    heartbeat = listen(profile.state)
    return {
        "service": {
            "running": heartbeat is not None,
            "pid": heartbeat and heartbeat.pid,
            "last_sweep": timestamps.normal(heartbeat and heartbeat.last_sweep),
            "file_events": heartbeat and heartbeat.events,
            "paused": heartbeat and heartbeat.paused,
        },
        "server": profile.server,
        "state_dir": str(profile.state),
        "sessions": dict(Counter(document.harness for document in archived).most_common()),
        "messages": sum(document.line_count for document in archived),
        **{s: states[s] for s in ("retained", "awaiting_backfill", "queued", "in_flight", "held")},
        "parked": [
            {"document_id": each.document.id, "reason": each.reason}
            for each in everything
            if each.state == "parked"
        ],
        "deletions": sum(delivery.errand == "erase" for delivery in deliveries),
        "last_delivery": timestamps.normal(max(delivered, default=None)),
        "tokens_today": spent.tokens,
        "daily_limit": limit,
        "daily_limit_reached": spent.has_reached(limit),
        "problems": [describe(p) for p in ledger.files.problems() if os.path.exists(p.path)],
    }


def describe(reported: Reported) -> dict[str, Any]:
    line, kind, detail = reported.problem
    return {
        "file": os.fsencode(reported.path).decode(errors="replace"),
        "line": line or None,
        "kind": kind,
        "detail": detail,
        "harness": reported.harness,
        "harness_version": reported.harness_version,
    }
