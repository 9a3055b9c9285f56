"""The etcd behind a test API server, and the wipe that returns it to how it was at the start."""

import base64
import http.client
import json
from contextlib import closing

from tests.support.processes import DEADLINE, Server, free_ports
from tests.support.tools import tool

# The API server writes these for itself, some of them after it reports ready.
_SERVERS_OWN = tuple(
    f"/registry/{path}"
    for path in (
        "apiregistration.k8s.io/",
        "configmaps/kube-system/extension-apiserver-authentication",
        "configmaps/kube-system/kube-apiserver-",
        "flowschemas/",
        "ipaddresses/10.0.0.1",
        "leases/kube-system/apiserver-",
        "masterleases/",
        "peerserverleases/",
        "prioritylevelconfigurations/",
        "ranges/",
        "servicecidrs/",
        "services/specs/default/kubernetes",
    )
)


def _encoded(text):
    return base64.b64encode(text.encode()).decode()


class Etcd:
    def __init__(self, directory):
        self.port, peer_port = free_ports(2)
        self.url, peer = f"http://127.0.0.1:{self.port}", f"http://127.0.0.1:{peer_port}"
        flags = {
            "data-dir": directory / f"etcd-{self.port}",
            "listen-client-urls": self.url,
            "advertise-client-urls": self.url,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
            "unsafe-no-fsync": "true",
            "log-level": "error",
        }
        self.server = Server([tool("etcd"), *(f"--{k}={v}" for k, v in flags.items())], directory / "etcd.log")
        self._baseline = {}
        self.server.wait_for(lambda: self._call("range", key=_encoded("/")))

    def _call(self, verb, **body):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=DEADLINE)) as connection:
            connection.request("POST", f"/v3/kv/{verb}", json.dumps(body))
            response = connection.getresponse()
            if response.status != 200:
                raise ConnectionError(f"etcd {verb}: {response.read()!r}")
            return json.load(response)

    def _entries(self, **options):
        reply = self._call("range", key=_encoded("/registry/"), range_end=_encoded("/registry0"), **options)
        entries = {base64.b64decode(entry["key"]).decode(): entry for entry in reply.get("kvs", ())}
        return {key: entry for key, entry in entries.items() if not key.startswith(_SERVERS_OWN)}

    def remember(self):
        self._baseline = self._entries()

    def restore(self):
        """Undo every write since `remember`, and return the keys removed.

        Watchers see ordinary deletions, but finalizers, grace periods and namespace draining do not apply.
        """
        now = self._entries(keys_only=True)
        added = [key for key in now if key not in self._baseline]
        for start in range(0, len(added), 100):
            self._call("txn", success=[{"requestDeleteRange": {"key": now[k]["key"]}} for k in added[start:][:100]])
        for key, entry in self._baseline.items():
            if now.get(key, {}).get("mod_revision") != entry["mod_revision"]:
                entry["mod_revision"] = self._call("put", key=entry["key"], value=entry["value"])["header"]["revision"]
        return added
