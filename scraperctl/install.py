"""The `install` command, which sets up the systemd service with its config, shell completions and man pages."""

import os
import re
import shlex
import stat
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

import click

from scraperctl.commands.common import command
from scraperd.model.errors import Refused

_DATA = Path(__file__).with_name("data")
_COMPLETIONS = {
    "bash": "bash-completion/completions/scraperctl",
    "zsh": "zsh/site-functions/_scraperctl",
    "fish": "fish/vendor_completions.d/scraperctl.fish",
}
_HIDDEN = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")  # ProtectHome and PrivateTmp hide these


class InstallPaths(NamedTuple):
    """Where the files of a system service or a user service go, and how that service is started."""

    units: dict[Path, Path]  # maps each unit file's destination to its source
    config: Path
    prefix: Path  # the parent of bin and share
    activation: list[list[str]]  # the commands that enable and start the service


@command("install", "sudo /opt/scraperd/bin/scraperctl install", "scraperctl install --user")
@click.option("--user", is_flag=True, help="Set up a service of your own, in place of the system's.")
@click.option(
    "--destdir",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="DESTDIR",
    metavar="DIR",
    help="Put the files under DIR and start nothing. Default: $DESTDIR.",
)
def install(user: bool, destdir: Path | None) -> None:
    """Set up the systemd service, and start it.

    Installs the units, an example config, completions and man pages. A config that exists is kept, so run it again
    after an upgrade.
    """
    paths, programs = _user_paths() if user else _system_paths(), _programs_folder()
    problem = None if user else why_service_cannot_use([programs / "scraperd", Path(sys.executable), Path(__file__)])
    try:
        _write_files(paths, programs, destdir or Path("/"))
    except OSError as error:
        advice = " Run this as root, or with --user." if isinstance(error, PermissionError) and not user else ""
        raise Refused(f"cannot write {error.filename}: {error.strerror}.{advice}") from None
    if problem:
        click.echo(
            f"warning: the service could not run scraperd, since {problem}. Install it, with its Python, where all "
            "users can read it, such as /opt/scraperd, and run this again from there; or use --user.",
            err=True,
        )
    if destdir or problem:
        steps = "".join(f"\n  {shlex.join(step)}" for step in paths.activation)
        click.echo(f"Nothing was started. With these files in place, that takes:{steps}", err=True)
        if not destdir:
            sys.exit(Refused.exit_code)
    else:
        _activate(paths.activation)
        joining = "" if user else " To let a user steer it: usermod --append --groups scraperd NAME"
        click.echo(f"scraperd is running. Its config is {paths.config}.{joining}", err=True)


def _system_paths() -> InstallPaths:
    units = {Path("/etc/systemd/system", path.name): path for path in sorted(_DATA.glob("systemd/scraperd*"))}
    users = Path("/etc/sysusers.d/scraperd.conf")
    units[users] = units.pop(Path("/etc/systemd/system/scraperd.sysusers"))
    activation = [["systemd-sysusers", str(users)], *_systemctl()]
    return InstallPaths(units, Path("/etc/scraperd/scraperd.toml"), Path("/usr/local"), activation)


def _user_paths() -> InstallPaths:
    home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    sources = [*sorted(_DATA.glob("systemd/user/*")), _DATA / "systemd/scraperd-job@.timer"]
    units = {home / "systemd/user" / path.name: path for path in sources}
    return InstallPaths(units, home / "scraperd/scraperd.toml", Path.home() / ".local", _systemctl("--user"))


def _systemctl(*scope: str) -> list[list[str]]:
    steps = ["daemon-reload"], ["enable", "scraperd.service"], ["restart", "scraperd.service"]
    return [["systemctl", *scope, *step] for step in steps]


def _programs_folder() -> Path:
    """Returns the folder that holds the scraperd and scraperctl executables.

    It looks beside the running script first, following links, because pipx and `pip install --user` do not use Python's
    default folder for scripts.
    """
    for folder in Path(sys.argv[0]).resolve().parent, Path(sysconfig.get_path("scripts")):
        if (folder / "scraperd").is_file():
            if re.search(r"""["'\\$\x00-\x1f]""", str(folder)):
                raise Refused(f"systemd cannot run a program in {folder}. Install scraperd under a plainer name.")
            return folder
    raise Refused("cannot find the scraperd command beside scraperctl. Install the package again, with pip or pipx.")


def _write_files(paths: InstallPaths, programs: Path, root: Path) -> None:
    """Writes the units, config, completions, man pages and links under `root`, and prints each path.

    An existing config is kept.
    """
    # These imports are deferred because the manual and the completion load every command, including this one.
    from scraperctl.commands import COMPLETE_VARIABLE, scraperctl
    from scraperctl.completion import completion_script
    from scraperctl.manual import man_pages

    def under_root(path: Path) -> Path:
        return root / path.absolute().relative_to("/")

    share = paths.prefix / "share"
    files = {path: with_full_paths(source.read_text("utf-8"), programs) for path, source in paths.units.items()}
    files |= {
        share / path: completion_script(scraperctl, COMPLETE_VARIABLE, shell) for shell, path in _COMPLETIONS.items()
    }
    files |= {share / f"man/man{name.rpartition('.')[2]}" / name: text for name, text in man_pages().items()}
    if os.path.lexists(under_root(paths.config)):
        click.echo(f"Kept {under_root(paths.config)} as it is.", err=True)
    else:
        files[paths.config] = (_DATA / "conf/scraperd.toml").read_text("utf-8")
    os.umask(0o022)  # the service's user must be able to read them, whatever the caller's umask
    for folder in {paths.config.with_name("jobs"), paths.prefix / "bin", *(path.parent for path in files)}:
        under_root(folder).mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        draft = under_root(path).with_name(f".{path.name}.new")
        draft.write_text(text, "utf-8")
        click.echo(draft.replace(under_root(path)))
    for name in "scraperd", "scraperctl":
        if not os.path.lexists(link := under_root(paths.prefix / "bin" / name)):
            link.symlink_to(programs / name)
            click.echo(link)


def with_full_paths(unit: str, programs: Path) -> str:
    """Returns a unit's text with each `/usr/bin/env` command replaced by the command's full path in `programs`."""
    folder = str(programs).replace("%", "%%")
    quote = '"' if " " in folder else ""
    return re.sub(
        r"/usr/bin/env (scraperd-browser|scraperd|scraperctl)\b",
        lambda found: f"{quote}{folder}/{found[1]}{quote}",
        unit,
    )


def why_service_cannot_use(paths: list[Path]) -> str | None:
    """Returns the reason why the system service could not read one of these files, or None if it can read them all.

    The service runs as its own user, and its sandbox hides home folders and temporary folders.
    """
    for path in [*map(Path.absolute, paths), *map(Path.resolve, paths)]:
        for part in [*reversed(path.parents), path]:
            if str(part) in _HIDDEN:
                return f"{path} is under {part}, which is hidden from it"
            if not part.stat().st_mode & (stat.S_IXOTH if part.is_dir() else stat.S_IROTH):
                return f"{part} is closed to other users"
    return None


def _activate(steps: list[list[str]]) -> None:
    """Runs the commands that start the service. If one fails, the error lists those that remain to be run."""
    for n, step in enumerate(steps):
        try:
            subprocess.run(step, check=True, stdout=sys.stderr)
        except (OSError, subprocess.CalledProcessError):
            rest = " && ".join(map(shlex.join, steps[n:]))
            raise Refused(f"the files are in place, but {step[0]} failed. Once that is mended, run: {rest}") from None
