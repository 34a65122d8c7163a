"""Tests of `scraperctl install`."""

import configparser
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from scraperctl.install import why_service_cannot_use, with_full_paths
from tests.support.daemon import BIN, ENV

EXAMPLE = (Path(__file__).parents[2] / "conf/scraperd.toml").read_text()


def install(root, *flags, code=0):
    """Runs `scraperctl install` with DESTDIR set, so that no test can touch the machine's own services."""
    env = ENV | {"DESTDIR": str(root), "HOME": "/home/ada", "XDG_CONFIG_HOME": ""}
    done = subprocess.run([BIN / "scraperctl", "install", *flags], env=env, capture_output=True, text=True, umask=0o077)
    assert done.returncode == code, done.stderr
    return done


def service(path):
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read(path)
    return unit["Service"]


def test_the_system_service_comes_with_all_its_files(tmp_path):
    done = install(tmp_path)
    assert {path.name for path in (tmp_path / "etc/systemd/system").iterdir()} == {
        "scraperd-browser.socket",
        "scraperd-browser@.service",
        "scraperd.service",
        "scraperd.socket",
        "scraperd-job@.service",
        "scraperd-job@.timer",
    }
    assert service(tmp_path / "etc/systemd/system/scraperd.service")["ExecStart"].startswith(
        f"{BIN.resolve()}/scraperd "
    )
    assert "u scraperd " in (tmp_path / "etc/sysusers.d/scraperd.conf").read_text()
    assert (tmp_path / "etc/scraperd/scraperd.toml").read_text() == EXAMPLE
    assert (tmp_path / "usr/local/bin/scraperctl").samefile(BIN / "scraperctl")
    share = tmp_path / "usr/local/share"
    assert ".TH" in (share / "man/man1/scraperctl.1").read_text()
    assert len(list(share.glob("man/man?/scraperd*"))) == 2
    assert (share / "zsh/site-functions/_scraperctl").read_text().startswith("#compdef")
    assert {Path(line) for line in done.stdout.splitlines()} == {path for path in tmp_path.rglob("*") if path.is_file()}
    assert all(path.stat().st_mode & 0o004 for path in tmp_path.rglob("*"))
    assert "systemctl enable scraperd.service" in done.stderr


def test_a_user_service_stays_in_the_home_folder(tmp_path):
    done = install(tmp_path, "--user")
    assert all(line.startswith(f"{tmp_path}/home/ada/") for line in done.stdout.splitlines())
    units = tmp_path / "home/ada/.config/systemd/user"
    assert "--socket %t/scraperd/scraperd.sock" in service(units / "scraperd.service")["ExecStart"]
    assert (units / "scraperd-job@.timer").exists()
    assert "systemctl --user enable" in done.stderr
    assert "warning" not in done.stderr


def test_installing_again_renews_the_units_and_keeps_the_config(tmp_path):
    install(tmp_path)
    config, unit = tmp_path / "etc/scraperd/scraperd.toml", tmp_path / "etc/systemd/system/scraperd.socket"
    config.write_text("engines = 3")
    unit.write_text("old")
    install(tmp_path)
    assert config.read_text() == "engines = 3"
    assert "ListenStream" in unit.read_text()


def test_the_destdir_flag_overrides_the_destdir_variable(tmp_path):
    install(tmp_path / "variable", "--destdir", tmp_path / "flag")
    assert [path.name for path in tmp_path.iterdir()] == ["flag"]


def test_a_place_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "etc").touch()
    assert f"cannot write {tmp_path}/etc" in install(tmp_path, code=1).stderr


def test_a_jobs_command_turns_its_list_and_options_into_its_output(tmp_path, daemon, site):
    install(tmp_path)
    jobs, unit = tmp_path / "etc/scraperd/jobs", service(tmp_path / "etc/systemd/system/scraperd-job@.service")
    (jobs / "2024.list").write_text(site.url("/page/Tea"))
    (jobs / "2024.toml").write_text('fields = { heading = "css:title" }')
    (tmp_path / "var/lib" / unit["StateDirectory"]).mkdir(parents=True)
    variables = dict(pair.split("=") for pair in unit["Environment"].split())
    command = re.sub(r"\$\{(\w+)\}", lambda found: f"{tmp_path}{variables[found[1]]}", unit["ExecStart"])
    command = command.replace("%i", "2024").replace("/run/scraperd/scraperd.sock", str(daemon.socket))
    subprocess.run(shlex.split(command), check=True, env=ENV)
    assert (tmp_path / "var/lib/scraperd-jobs/2024.csv").read_text().splitlines()[1].endswith(",Tea")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_finds_a_program_whose_path_has_a_space_and_a_percent_sign(tmp_path):
    (folder := tmp_path / "my 100% env").mkdir()
    (folder / "scraperd").touch(0o755)
    (unit := tmp_path / "odd.service").write_text(
        with_full_paths("[Service]\nExecStart=/usr/bin/env scraperd\n", folder)
    )
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_program_that_the_service_cannot_reach_is_noticed():
    assert why_service_cannot_use([Path("/usr/bin/env")]) is None
    assert "/home/ada/env/bin/scraperd is under /home" in why_service_cannot_use([Path("/home/ada/env/bin/scraperd")])
    assert why_service_cannot_use([Path("/proc/self/environ")]) == "/proc/self/environ is closed to other users"
