"""A real Prometheus on loopback."""

import http.client
import json
import shutil
import struct
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

from tests.support.processes import DEADLINE, Server, free_ports, retry_on_taken_port, wait_for
from tests.support.tools import tool


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number, payload):
    return bytes([number << 3 | 2]) + _varint(len(payload)) + payload


def _write_request(name, labels, samples):
    """One series as a remote-write message: protobuf, inside a Snappy block that is a single literal."""
    pairs = sorted({"__name__": name, **labels}.items())
    series = [_field(1, _field(1, key.encode()) + _field(2, value.encode())) for key, value in pairs]
    series += [
        _field(2, struct.pack("<BdB", 9, value, 16) + _varint(round(at * 1000))) for at, value in sorted(samples)
    ]
    message = _field(1, b"".join(series))
    return _varint(len(message)) + struct.pack("<BI", 63 << 2, len(message) - 1) + message


class Prometheus:
    """Use as a context manager.

    `targets` are "127.0.0.1:PORT" addresses, scraped every second as the job "test". `history` holds
    (metric name, labels, [(unix time, value), ...]) series, up to half a year old. `web_config` is a dict; if it turns
    on TLS or passwords, bring your own client. `config` is merged over the top level of the configuration.
    """

    def __init__(self, *, targets=(), rule_files=(), history=(), web_config=None, config=None, flags=()):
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
            guarded_later = self._history and self._web_config
            retry_on_taken_port(lambda: self._start(None if guarded_later else self._web_config))
            self.write(self._history)
            if guarded_later:
                self.server.stop()
                retry_on_taken_port(lambda: self._start(self._web_config))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.server:
            self.server.stop()
        shutil.rmtree(self.directory, ignore_errors=True)

    def write(self, history):
        """Add series. Within one series, a later call can only add later samples."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=DEADLINE)) as connection:
            for series in history:
                headers = {"Content-Encoding": "snappy", "Content-Type": "application/x-protobuf"}
                connection.request("POST", "/api/v1/write", _write_request(*series), headers)
                response = connection.getresponse()
                complaint = response.read()
                assert response.status == 204, complaint

    def _start(self, web_config):
        (self.port,) = free_ports(1)
        (self.directory / "config.json").write_text(json.dumps(self._config))
        (self.directory / "web.json").write_text(json.dumps(web_config or {}))
        flags = {
            "config.file": self.directory / "config.json",
            "web.config.file": self.directory / "web.json",
            "web.listen-address": f"127.0.0.1:{self.port}",
            "storage.tsdb.path": self.directory / "data",
            "storage.tsdb.retention.time": "10y",
            # Prometheus takes samples up to half a block older than its newest one.
            "storage.tsdb.min-block-duration": "1y",
            "storage.tsdb.max-block-duration": "1y",
        }
        command = [tool("prometheus"), *(f"--{k}={v}" for k, v in flags.items()), *self._flags]
        command.append("--web.enable-remote-write-receiver")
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
