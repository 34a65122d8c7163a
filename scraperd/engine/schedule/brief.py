"""What a task's options come to, worked out once. An edit makes a new brief; a fetch keeps the one it began with."""

from dataclasses import dataclass

from scraperd.engine.hosts.pace import Claim
from scraperd.model.bodies import Body
from scraperd.model.digests import digest
from scraperd.model.options import Options
from scraperd.page.recipe import Recipe, compile_recipe
from scraperd.web.profile import Profile


@dataclass(frozen=True, eq=False)
class Brief:
    options: Options
    recipe: Recipe
    profile: Profile
    body: Body | None
    claim: Claim
    voice: int  # equal for tasks whose requests no server can tell apart, and that trust the same servers
    own: int  # the key of what this task has concluded, which no other may act on


def brief_for(options: Options, profile: Profile, serial: int, label: str) -> Brief:
    proxies = options.proxy, options.proxies
    voice = digest(options.user_agent, options.headers, options.cookies, proxies, options.ca_file, options.insecure)
    own = digest(voice, serial)
    robots = () if options.no_robots or options.offline else (voice, own)
    claim = Claim(serial, label, options.per_host, options.delay, robots, digest(proxies, options.timeout))
    return Brief(options, compile_recipe(options), profile, options.body, claim, voice, own)
