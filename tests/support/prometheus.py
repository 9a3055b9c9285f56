"""A real Prometheus on loopback."""

import http.client
import json
import shutil
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

from tests.support.processes import DEADLINE, Server, free_ports, retry_on_taken_port, wait_for
from tests.support.tools import tool


def promtool(*args, cwd=None):
    """Run promtool, and return the CompletedProcess with text output."""
    command = [tool("promtool"), *map(str, args)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=DEADLINE, check=False)


def openmetrics(history):
    """Text for (metric name, labels, [(unix time, value), ...]) series."""
    lines = []
    for name, labels, samples in sorted(history, key=lambda series: series[0]):
        pairs = ",".join(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in labels.items())
        lines += [f"{name}{{{pairs}}} {value} {time:.3f}" for time, value in sorted(samples)]
    return "\n".join([*lines, "# EOF", ""])


class Prometheus:
    """Use as a context manager.

    `targets` are "127.0.0.1:PORT" addresses, scraped every second as the job "test". `history` is OpenMetrics text, or
    what `openmetrics` takes. `web_config` is a dict; if it turns on TLS or passwords, bring your own client.
    `config` is merged over the top level of the configuration.
    """

    def __init__(self, *, targets=(), rule_files=(), history=None, web_config=None, config=None, flags=()):
        self._config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(Path(path).absolute()) for path in rule_files],
            "scrape_configs": [{"job_name": "test", "static_configs": [{"targets": list(targets)}]}],
            **(config or {}),
        }
        self._history, self._web_config, self._flags = history, web_config, list(flags)
        self.directory = self.server = self.port = None

    def __enter__(self):
        self.directory = Path(tempfile.mkdtemp(prefix="prometheus-"))
        try:
            if self._history:
                self._backfill()
            retry_on_taken_port(self._start)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.server:
            self.server.stop()
        shutil.rmtree(self.directory, ignore_errors=True)

    def _backfill(self):
        source = self.directory / "history.txt"
        source.write_text(self._history if isinstance(self._history, str) else openmetrics(self._history))
        # Long blocks keep weeks of history from becoming hundreds of two-hour ones.
        arguments = ["create-blocks-from", "--max-block-duration=2000h", "openmetrics", source, self.directory / "data"]
        result = promtool("tsdb", *arguments)
        assert result.returncode == 0, result.stdout + result.stderr

    def _start(self):
        (self.port,) = free_ports(1)
        (self.directory / "config.json").write_text(json.dumps(self._config))
        (self.directory / "web.json").write_text(json.dumps(self._web_config or {}))
        flags = {
            "config.file": self.directory / "config.json",
            "web.config.file": self.directory / "web.json",
            "web.listen-address": f"127.0.0.1:{self.port}",
            "storage.tsdb.path": self.directory / "data",
            "storage.tsdb.retention.time": "10y",
        }
        command = [tool("prometheus"), *(f"--{k}={v}" for k, v in flags.items()), *self._flags]
        self.server = Server(command, self.directory / "prometheus.log")
        self.server.wait_for(lambda: "Server is ready to receive web requests" in self.server.log.read_text())

    @property
    def url(self):
        scheme = "https" if "tls_server_config" in (self._web_config or ()) else "http"
        return f"{scheme}://127.0.0.1:{self.port}"

    def api(self, path, **parameters):
        """The `data` of a reply from /api/v1/PATH."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=DEADLINE)) as connection:
            connection.request("GET", f"/api/v1/{path}?{urlencode(parameters)}")
            reply = json.load(connection.getresponse())
        assert reply["status"] == "success", reply
        return reply["data"]

    def query(self, promql, **parameters):
        """An instant query's result: a list of {"metric": labels, "value": [time, text]}."""
        return self.api("query", query=promql, **parameters)["result"]

    def wait_for(self, promql):
        """The query's result, once it has one."""
        return wait_for(lambda: self.query(promql), f"a result for {promql}")
