"""Locks the newest versions into constraints.txt, for make and CI to install."""

import configparser
import re
import subprocess
import tempfile
import venv
from pathlib import Path

SETUP, CONSTRAINTS = Path("setup.cfg"), Path("constraints.txt")


def newest_versions() -> dict[str, str]:
    config = configparser.ConfigParser()
    config.read(SETUP)
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True)
        pip = f"{folder}/bin/pip"
        subprocess.run(
            [pip, "install", "--quiet", "-e", f".[{','.join(config['options.extras_require'])}]"], check=True
        )
        frozen = subprocess.check_output([pip, "freeze", "--exclude-editable"], text=True)
    return {plain(name): version for name, version in re.findall(r"(\S+)==(\S+)", frozen)}


def plain(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


versions = newest_versions()
pins = "".join(f"{name}=={version}\n" for name, version in sorted(versions.items()))
CONSTRAINTS.write_text(f"# The versions that make and CI install. `make lock` writes this file.\n{pins}")
