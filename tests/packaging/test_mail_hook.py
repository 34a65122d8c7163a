"""Tests that the manual's examples of hooks work, the one for mail under the service's restrictions."""

import re
import shutil
import socket
import subprocess
import tomllib
from pathlib import Path

import pytest

from tests.support.daemon import ENV
from tests.support.site import reply

MANUAL = Path(__file__).parents[2] / "docs/reference/jobs.md"


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("setpriv")), reason="needs curl and setpriv")
def test_the_manuals_mail_hook_works_without_gaining_rights():
    example = re.search(r"```toml\n(\[hooks\].*?)```", MANUAL.read_text(), re.DOTALL)[1]
    with socket.create_server(("127.0.3.25", 0)) as server:
        server.settimeout(30)
        place = "smtp://{}:{}".format(*server.getsockname())
        command = tomllib.loads(example.replace("smtp://localhost", place))["hooks"]["mail"]
        env = ENV | {"SCRAPERD_TASK": "7", "no_proxy": "*"}
        with subprocess.Popen(["setpriv", "--no-new-privs", *command], stdin=subprocess.PIPE, env=env) as hook:
            hook.stdin.write(b'{"id": 7}\n')
            hook.stdin.close()
            with server.accept()[0] as client, client.makefile("rb") as lines:
                client.sendall(b"220 ready\r\n")
                while lines.readline() != b"DATA\r\n":
                    client.sendall(b"250 ok\r\n")
                client.sendall(b"354 go on\r\n")
                mail = b""
                while (line := lines.readline()) not in (b".\r\n", b""):
                    mail += line
                client.sendall(b"250 ok\r\n221 bye\r\n")
    assert hook.returncode == 0 and b'Subject: Task 7 failed\r\n\r\n{"id": 7}\r\n' in mail


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_manuals_webhook_posts_the_tasks_json(site):
    example = re.search(r"```toml\n(\[hooks\].*?)```", MANUAL.read_text(), re.DOTALL)[1]
    url = site.route("/hook", reply())
    command = tomllib.loads(example.replace("https://hooks.example/shop", url))["hooks"]["webhook"]
    subprocess.run(command, input=b'{"id": 7}\n', env=ENV, check=True, timeout=30)
    [request] = site.requests()
    assert (request.method, request.headers["content-type"], request.body) == (
        "POST",
        "application/json",
        b'{"id": 7}\n',
    )
