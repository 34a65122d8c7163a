"""The daemon as a service: its config, its folder, its log, its metrics and systemd."""

import select
import signal
import socket
import stat
import subprocess
import urllib.request

import pytest

from scraperctl.client.connection import DaemonConnection
from scraperd.model.errors import Refused
from tests.support.daemon import ENV, eventually, titles


def run(daemon, *flags):
    return subprocess.run([*daemon.command, *flags], capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("max_active_task = 2", "Did you mean max_active_tasks?"),
        ("max_active_tasks = -1", "max_active_tasks"),
        ("[defaults]\ndelay = 'soon'", "defaults.delay"),
        ("[presets.shop]\nfields = { price = 'css:[' }", "presets.shop"),
        ("[defaults]\non_complete = 'absent'", "absent"),
        ("[hosts.'http://a.test/']\ndelay = 1", "not a host name"),
        ("[network]\ndeny = ['10.0.0.0/33']", "network.deny"),
        ("[hooks]\nx = 'rm -rf'", "list of words"),
        ("= 1", "not valid TOML"),
    ],
)
def test_a_wrong_config_is_named_with_its_key(unstarted, text, words):
    refused = run(unstarted.configure(text), "--check")
    assert refused.returncode == 2 and words in refused.stderr and "scraperd.toml" in refused.stderr


def test_flags_override_a_preset_which_overrides_the_defaults(unstarted, site):
    config = "[defaults]\nthreads = 1\nretries = 1\nper_host = 1\n[presets.shop]\nthreads = 2\nretries = 2"
    client = unstarted.configure(config).start().client
    options = client.add(site.pages(1), {"preset": "shop", "threads": 3}, stopped=True)["task"]["options"]
    assert (options["threads"], options["retries"], options["per_host"]) == (3, 2, 1)


def test_a_reload_applies_the_config_and_a_wrong_one_leaves_the_old(daemon, site):
    task = daemon.add([url for host in range(1, 9) for url in site.pages(40, host, ms=30)])
    daemon.configure("max_active_tasks = 3", engines=3).process.send_signal(signal.SIGHUP)
    eventually(lambda: (daemon.client.slots()["slots"], len(daemon.client.status()["engines"])) == (3, 3))
    daemon.configure("max_active_tasks = 'many'")
    with pytest.raises(Refused, match="max_active_tasks"):
        daemon.client.reload()
    assert daemon.client.slots()["slots"] == 3
    assert daemon.configure("state_dir = '/elsewhere'", engines=3).client.reload() == [
        "state_dir has changed, which takes a restart"
    ]
    assert len(daemon.finish(task)) == len(site.requests()) == 320


def test_slots_set_by_command_override_the_config_until_they_are_unset(daemon):
    daemon.client.slots(4)
    daemon.terminate()
    assert daemon.configure("max_active_tasks = 2").start().client.slots()["slots"] == 4
    assert daemon.client.slots("default") == {"slots": 2, "used": 0, "stored": False}


def test_the_state_folder_and_the_socket_cannot_be_used_by_a_second_daemon(daemon):
    second = run(daemon, "--socket", daemon.folder / "other")
    assert second.returncode == 1 and f"pid {daemon.process.pid}" in second.stderr
    third = run(daemon, "--state-dir", daemon.folder / "other")
    assert third.returncode == 1 and "another daemon is listening" in third.stderr
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (daemon.socket, daemon.state, daemon.state / "scraperd.db")]
    assert modes == [0o660, 0o700, 0o600] and daemon.client.list() == []


def test_the_log_has_a_line_with_a_priority_for_each_event_and_none_for_a_url(unstarted, site):
    (log := unstarted.folder / "log").touch()
    daemon = unstarted.start({"JOURNAL_STREAM": f"{log.stat().st_dev}:{log.stat().st_ino}"})
    daemon.fetch([*site.pages(20), site.url("/missing")])
    daemon.terminate()
    lines = daemon.log().splitlines()
    assert len(lines) == 7 and all(line.startswith("<6>") for line in lines) and "/missing" not in daemon.log()


def test_metrics_come_by_command_and_from_a_listener_once_it_is_configured(daemon, site):
    daemon.fetch([*site.pages(2), site.url("/missing")])
    eventually(lambda: 'scraperd_results_total{outcome="ok"} 2.0' in daemon.client.metrics())
    with socket.create_server(("127.0.3.9", 0)) as taken:
        address = "{}:{}".format(*taken.getsockname())
        with pytest.raises(Refused, match="cannot listen for metrics"):
            daemon.configure(f"metrics = '{address}'").client.reload()
    daemon.client.reload()
    text = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}/metrics").read()
    assert b'scraperd_results_total{outcome="http"} 1.0' in text and b'scraperd_tasks{status="completed"} 1.0' in text


def test_systemd_is_notified_of_readiness_keep_alives_status_and_shutdown(unstarted):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(name := f"\0{unstarted.folder.name}")
        systemd.settimeout(30)
        unstarted.start({"NOTIFY_SOCKET": f"@{name[1:]}", "WATCHDOG_USEC": "600000"})
        assert [systemd.recv(999) for _ in range(2)] == [b"READY=1\nSTATUS=Idle", b"WATCHDOG=1\nSTATUS=Idle"]
        unstarted.process.terminate()
        eventually(lambda: systemd.recv(999) == b"STOPPING=1")
    assert unstarted.process.wait(30) == 0


def test_a_socket_that_systemd_passed_is_served_and_left_in_place(unstarted, site):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(unstarted.socket))
        listener.listen()
        launch = ["sh", "-c", 'export LISTEN_PID=$$ LISTEN_FDS=1; exec "$@" 3<&0 0<&-', "sh", *unstarted.command]
        unstarted.process = subprocess.Popen(launch, stdin=listener, env=ENV, start_new_session=True)
        assert titles(unstarted.fetch(site.pages(1))) == ["1-0"]
        assert unstarted.terminate() == 0 and unstarted.socket.exists()


def test_a_daemon_that_cannot_start_tells_the_waiting_clients_and_leaves_none_to_start_it_again(unstarted):
    path = str(unstarted.configure("max_active_task = 2").socket)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        listener.listen()
        gone, mute, asking = clients = [socket.socket(socket.AF_UNIX) for _ in range(3)]
        for client in clients:
            client.connect(path)
        gone.close()
        with mute, DaemonConnection(asking, path) as exchange:
            exchange.send({"v": 1, "op": "status"})
            launch = ["sh", "-c", 'export LISTEN_PID=$$ LISTEN_FDS=1; exec "$@" 3<&0 0<&-', "sh", *unstarted.command]
            assert subprocess.run(launch, stdin=listener, env=ENV, timeout=60).returncode == 2
            with pytest.raises(Refused, match=r"cannot start: .*Did you mean max_active_tasks"):
                exchange.receive()
        assert not select.select([listener], [], [], 0)[0]


def test_the_daemon_fetches_and_runs_hooks_on_a_python_without_memfd_create(unstarted, site, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import os\nvars(os).pop('memfd_create', None)\n")
    saved = tmp_path / "task.json"
    unstarted.configure(f"[hooks]\nsave = ['cp', '/dev/stdin', '{saved}']", engines=1)
    daemon = unstarted.start({"PYTHONPATH": str(tmp_path)})
    assert titles(daemon.fetch(site.pages(1), name="on conda", on_complete="save")) == ["1-0"]
    eventually(lambda: saved.exists() and "on conda" in saved.read_text())
