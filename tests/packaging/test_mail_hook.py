"""Tests that the manual's example of a mail hook works under the service's restrictions."""

import re
import shutil
import socket
import subprocess
import tomllib
from pathlib import Path

import pytest

from tests.support.daemon import ENV

MANUAL = Path(__file__).parents[2] / "docs" / "install.md"


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("setpriv")), reason="needs curl and setpriv")
def test_the_manuals_mail_hook_works_without_gaining_rights():
    example = re.search(r"```toml\n(\[hooks\].*?)```", MANUAL.read_text(), re.DOTALL)[1]
    with socket.create_server(("127.0.3.25", 0)) as server:
        server.settimeout(30)
        place = "smtp://{}:{}".format(*server.getsockname())
        command = tomllib.loads(example.replace("smtp://localhost", place))["hooks"]["notify"]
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
    assert hook.returncode == 0 and b'Subject: Task 7 completed\r\n\r\n{"id": 7}\r\n' in mail
