"""Checks whether our own network is up, by connecting to canary hosts: hosts that have answered before.

The supervisor asks for a probe when many fetches fail. A probe opens a connection and sends nothing over it.
"""

import errno
import os

import gevent

from scraperd.model.config import Network
from scraperd.model.errors import FetchError, Requeue
from scraperd.protocol.engine_messages import Canary, Probe, ProbeResult
from scraperd.web import tcp
from scraperd.web.addresses import AddressRules
from scraperd.web.dns import Resolver

HEAD_START_SECONDS = 0.5
TIMEOUT_SECONDS = 4.0


def probe(request: Probe, network: Network) -> ProbeResult:
    """Returns "yes" as soon as any canary host is reached.

    Otherwise it returns the kind of failure if all had the same one, or else "no". The next canary is contacted only if
    those before it fail or are slow.
    """
    canaries = [canary for canary in request.canaries if canary.looked_up and request.names] or request.canaries
    resolver = Resolver(network.resolvers)  # a new one, whose cache is empty
    calls: list[gevent.Greenlet[..., ProbeResult]] = []
    try:
        for canary in canaries:
            calls.append(gevent.spawn(_connect_to, canary, resolver if request.names else None, network))
            calls[-1].join(HEAD_START_SECONDS)
            if any(call.value == "yes" for call in calls):
                return "yes"
        if any(call.value == "yes" for call in gevent.iwait(calls, TIMEOUT_SECONDS)):
            return "yes"
        results: set[ProbeResult] = {call.value or "no" for call in calls}
        return results.pop() if len(results) == 1 else "no"
    finally:
        gevent.killall(calls)
        resolver.close()


def _connect_to(canary: Canary, resolver: Resolver | None, network: Network) -> ProbeResult:
    """Connects to the canary's known address. If a resolver is given, the canary's name must resolve first."""
    try:
        if resolver and canary.looked_up:
            with gevent.Timeout(TIMEOUT_SECONDS / 2, FetchError("dns", "no answer")):
                resolver.addresses(canary.name)
        if AddressRules(network.deny).allows(canary.address, False):
            tcp.connect(canary.name, [canary.address], canary.port)[0].close()
    except FetchError as error:
        if error.error == "dns":
            return "no_name"
        return "no_route" if error.detail.endswith(os.strerror(errno.ENETUNREACH)) else "no"
    except Requeue:
        return "no"
    return "yes"
