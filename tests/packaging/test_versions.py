"""Tests that the declared dependencies agree with the pinned versions."""

import configparser
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).parents[2]
SETUP = configparser.ConfigParser()
SETUP.read(ROOT / "setup.cfg")


def versions(text, operator):
    lines = [Requirement(line) for line in text.splitlines() if line and not line.startswith("#")]
    return {
        canonicalize_name(line.name): next(
            (bound.version for bound in line.specifier if bound.operator == operator), None
        )
        for line in lines
    }


LOCKED = versions((ROOT / "constraints.txt").read_text(), "==")


def test_each_dependency_has_a_lower_bound_and_a_pinned_version_that_meets_it():
    extras = SETUP["options.extras_require"]
    for name, bound in versions(
        SETUP["options"]["install_requires"] + extras["postgres"] + extras["parquet"], ">="
    ).items():
        assert bound and name in LOCKED and Version(bound) <= Version(LOCKED[name]), name


def test_every_development_tool_has_a_pinned_version():
    tools = versions("\n".join(SETUP["options.extras_require"].values()), ">=")
    assert not set(tools) - set(LOCKED), "run make lock"
