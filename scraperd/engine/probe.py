"""Asks whether hosts that have answered can still be reached. It connects, and sends nothing."""

import errno
import os

import gevent

from scraperd.model.config import Network
from scraperd.model.errors import FetchError, NotTried
from scraperd.protocol.engine_messages import Canary, Probe, ProbeResult
from scraperd.web import tcp
from scraperd.web.addresses import AddressRules
from scraperd.web.dns import Resolver

HEAD_START_SECONDS = 0.5
PATIENCE_SECONDS = 4.0


def probe(request: Probe, network: Network) -> ProbeResult:
    """Troubles the next witness only if those before it fail or are slow."""
    witnesses = [witness for witness in request.witnesses if witness.looked_up and request.names] or request.witnesses
    resolver = Resolver(network.resolvers)  # a new one, which remembers nothing
    calls: list[gevent.Greenlet[..., ProbeResult]] = []
    try:
        for witness in witnesses:
            calls.append(gevent.spawn(_reach, witness, resolver if request.names else None, network))
            calls[-1].join(HEAD_START_SECONDS)
            if any(call.value == "yes" for call in calls):
                return "yes"
        if any(call.value == "yes" for call in gevent.iwait(calls, PATIENCE_SECONDS)):
            return "yes"
        verdicts: set[ProbeResult] = {call.value or "no" for call in calls}
        return verdicts.pop() if len(verdicts) == 1 else "no"
    finally:
        gevent.killall(calls)
        resolver.close()


def _reach(witness: Canary, resolver: Resolver | None, network: Network) -> ProbeResult:
    try:
        if resolver and witness.looked_up:
            with gevent.Timeout(PATIENCE_SECONDS / 2, FetchError("dns", "no answer")):
                resolver.addresses(witness.name)
        if AddressRules(network.deny).allows(witness.address, False):
            tcp.connect(witness.name, [witness.address], witness.port)[0].close()
    except FetchError as error:
        if error.error == "dns":
            return "no_name"
        return "no_route" if error.detail.endswith(os.strerror(errno.ENETUNREACH)) else "no"
    except NotTried:
        return "no"
    return "yes"
