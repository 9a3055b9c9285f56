"""A run that is kept waiting by its server."""

import os
import pty
import select
import signal
import subprocess
import sysconfig
import threading
from pathlib import Path

from tests.support.faulty_server import FaultyServer, Reply
from tests.support.processes import DEADLINE

PLUGIN = Path(sysconfig.get_path("scripts")) / "kubectl-explain_scheduling"


def test_it_shows_progress_on_a_terminal_and_ctrl_c_ends_it_at_once_and_quietly(tmp_path):
    answer, (screen, terminal) = threading.Event(), pty.openpty()
    (tmp_path / "config").touch()
    with FaultyServer() as server:
        server.replies["/api/v1/pods"] = [Reply(after=answer)]
        command = [PLUGIN, "-A", "--server", server.url, "--kubeconfig", tmp_path / "config"]
        # A job in the background inherits a SIGINT that is ignored.
        with subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=terminal,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as run:
            try:
                shown = b""
                while b"Reading" not in shown:
                    assert select.select([screen], [], [], DEADLINE)[0], shown
                    shown += os.read(screen, 4096)
                run.send_signal(signal.SIGINT)
                assert (run.wait(DEADLINE), run.stdout.read()) == (130, b"")
            finally:
                run.kill()
                answer.set()
    while select.select([screen], [], [], 0)[0]:
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert shown.endswith(b"\r\x1b[K")
    assert b"\n" not in shown
