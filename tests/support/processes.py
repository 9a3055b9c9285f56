"""Servers that tests start: free ports, waiting, and children that cannot outlive the test process."""

import socket
import subprocess
import time
from pathlib import Path

DEADLINE = 180.0

# The shell leaves a watcher behind and becomes the server. The watcher reads a pipe that only this process holds, so
# however this process ends, the pipe closes and the watcher kills its own process group.
_TETHER = 'exec 3<&0 </dev/null; (read _ <&3; kill -9 0) & exec "$@" 3<&-'


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def wait_for(check, what="a condition", timeout=DEADLINE):
    """Call `check` until it returns something true, and return that."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (result := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:.0f} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return result


class ServerDiedError(RuntimeError):
    pass


class Server:
    """A child process whose output goes to `log`."""

    def __init__(self, command, log, env=None):
        self.name = Path(command[0]).name
        self.log = Path(log)
        self._read = 0
        with self.log.open("wb") as output:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _TETHER, "sh", *map(str, command)],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=env,
                start_new_session=True,
            )
        self.pid = self._process.pid

    @property
    def running(self):
        return self._process.poll() is None

    def check_running(self):
        if not self.running:
            raise ServerDiedError(f"{self.name} exited:\n{self.log.read_text(errors='replace')[-3000:]}")

    def wait_for(self, check, what="readiness"):
        """Like wait_for, but a refused connection means "not yet", and the server's death ends the wait."""

        def attempt():
            self.check_running()
            try:
                return check()
            except OSError:
                return None

        return wait_for(attempt, f"{what} of {self.name} (see {self.log})")

    def new_lines(self):
        """The whole lines logged since the last call."""
        with self.log.open("rb") as log:
            log.seek(self._read)
            text, newline, _ = log.read().rpartition(b"\n")
        self._read += len(text) + len(newline)
        return text.decode(errors="replace").splitlines()

    def stop(self):
        self._process.kill()
        self._process.stdin.close()
        self._process.wait()


def retry_on_taken_port(start):
    """Another process can take a port between free_ports and the server's bind. `start` must choose new ports."""
    for _ in range(4):
        try:
            return start()
        except ServerDiedError as error:
            if "address already in use" not in str(error):
                raise
    return start()
