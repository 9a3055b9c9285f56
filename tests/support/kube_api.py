"""A small keep-alive client with which tests set up and inspect an API server."""

import copy
import hashlib
import http.client
import json
import ssl
import threading
from typing import NamedTuple
from urllib.parse import urlencode

from tests.support import objects
from tests.support.processes import DEADLINE, wait_for

MERGE_PATCH = "application/merge-patch+json"


class ApiError(RuntimeError):
    def __init__(self, request, code, body):
        self.code = code
        self.message = body.get("message", "") if isinstance(body, dict) else body
        super().__init__(f"{request}: {code} {self.message}")


class Resource(NamedTuple):
    api_version: str
    kind: str
    plural: str
    namespaced: bool
    has_status: bool

    def path(self, namespace=None, name=None):
        root = "/api/v1" if self.api_version == "v1" else f"/apis/{self.api_version}"
        scope = f"/namespaces/{namespace}" if self.namespaced and namespace else ""
        return f"{root}{scope}/{self.plural}" + (f"/{name}" if name else "")


class KubeApi:
    """Where a method takes `what`, it is an object, or a kind or plural followed by `name` and `namespace`."""

    def __init__(self, port):
        self.port = port
        self._local = threading.local()
        self._resources = {}
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._tls.check_hostname = False
        self._tls.verify_mode = ssl.CERT_NONE

    def token(self, user):
        raise NotImplementedError

    def api(self, method, path, body=None, *, user="admin", content_type=None):
        """The decoded reply, or ApiError. A PATCH is a merge patch unless `content_type` says otherwise."""
        headers = {
            "Authorization": f"Bearer {self.token(user)}",
            "Content-Type": content_type or (MERGE_PATCH if method == "PATCH" else "application/json"),
        }
        request = (method, path, None if body is None else json.dumps(body).encode(), headers)
        try:
            response, raw = self._send(request)
        except (ConnectionError, ssl.SSLError):
            # The kept connection ends when the server restarts.
            response, raw = self._send(request)
        reply = json.loads(raw) if "json" in response.getheader("Content-Type", "") else raw.decode()
        if response.status >= 400:
            raise ApiError(f"{method} {path}", response.status, reply)
        return reply

    def _send(self, request):
        connection = getattr(self._local, "connection", None)
        if connection is None or connection.port != self.port:
            connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self._tls, timeout=DEADLINE)
            self._local.connection = connection
        try:
            connection.request(*request)
            response = connection.getresponse()
            return response, response.read()
        except BaseException:
            connection.close()
            raise

    def resource(self, kind, api_version=None):
        key = (api_version, kind.lower())
        if key not in self._resources:
            wait_for(lambda: self._discover(api_version) or key in self._resources, f"the kind {kind}", timeout=30)
        return self._resources[key]

    def _discover(self, api_version):
        groups = [] if api_version else self.api("GET", "/apis")["groups"]
        for version in [api_version or "v1", *(group["preferredVersion"]["groupVersion"] for group in groups)]:
            listed = (self._get("/api/v1" if version == "v1" else f"/apis/{version}") or {}).get("resources", [])
            names = {each["name"] for each in listed}
            for each in listed:
                if "/" not in (plural := each["name"]):
                    found = Resource(version, each["kind"], plural, each["namespaced"], f"{plural}/status" in names)
                    for alias in (plural, found.kind.lower()):
                        self._resources[version, alias] = found
                        if not api_version:
                            self._resources.setdefault((None, alias), found)

    def path(self, what, name=None, namespace="default"):
        if isinstance(what, str):
            return self.resource(what).path(namespace, name)
        meta = what["metadata"]
        return self.resource(what["kind"], what["apiVersion"]).path(meta.get("namespace", "default"), meta["name"])

    def _get(self, path):
        try:
            return self.api("GET", path)
        except ApiError as error:
            if error.code != 404:
                raise
            return None

    def get(self, what, name=None, namespace="default"):
        """The object, or None."""
        return self._get(self.path(what, name, namespace))

    def items(self, kind, namespace=None, **query):
        """Every object of a kind, each with its apiVersion and kind. `query` takes label_selector and the like."""
        resource = self.resource(kind)
        reply = self.api("GET", f"{resource.path(namespace)}?{urlencode(objects.fields(**query))}")
        return [{"apiVersion": resource.api_version, "kind": resource.kind, **item} for item in reply["items"]]

    def patch(self, what, name=None, namespace="default", **changes):
        """Merge `metadata=`, `spec=`, `status=` and so on into the object. Status goes through its subresource."""
        path = self.path(what, name, namespace)
        resource = self.resource(what) if isinstance(what, str) else self.resource(what["kind"], what["apiVersion"])
        status = changes.pop("status", None) if resource.has_status else None
        result = self.api("PATCH", path, changes) if changes else None
        return self.api("PATCH", f"{path}/status", {"status": status}) if status else result

    def delete(self, what, name=None, namespace="default", *, grace=0):
        """With no kubelet, a bound pod that is given a `grace` period stays Terminating."""
        return self.api("DELETE", self.path(what, name, namespace), {"gracePeriodSeconds": grace})

    def create_one(self, wanted):
        """Create an object and its namespace, apply its status, and delete it if it has a deletionTimestamp."""
        body = copy.deepcopy(wanted)
        meta = body["metadata"]
        terminating = meta.pop("deletionTimestamp", None)
        grace = meta.pop("deletionGracePeriodSeconds", 3600)
        meta.pop("resourceVersion", None)
        resource = self.resource(body["kind"], body["apiVersion"])
        created = self._post(resource, meta.get("namespace", "default"), body)
        status = body.get("status") or {}
        if resource.has_status and any(created.get("status", {}).get(key) != status[key] for key in status):
            if body["kind"] == "PodDisruptionBudget":
                status = {"observedGeneration": 1, **status}
            created = self.patch(created, status=status)
        if terminating:
            self.delete(created, grace=grace)
            created = self.get(created)
        return created

    def _post(self, resource, namespace, body):
        def attempt():
            try:
                return self.api("POST", resource.path(namespace) + "?fieldValidation=Strict", body)
            except ApiError as error:
                if error.code == 404 and error.message.startswith("namespaces "):
                    self.ensure(objects.namespace(namespace))
                elif not self._is_catching_up(error, body):
                    raise
                return None

        return wait_for(attempt, f"the creation of a {resource.kind}")

    def _is_catching_up(self, error, body):
        """Admission reads classes from a cache that trails their creation."""
        if "no PriorityClass with name" in error.message:
            return self.get("PriorityClass", body["spec"]["priorityClassName"])
        return (
            error.code == 404 and body["apiVersion"] != "v1" and self.get("CustomResourceDefinition", self._crd(body))
        )

    def _crd(self, body):
        return f"{self.resource(body['kind'], body['apiVersion']).plural}.{body['apiVersion'].split('/')[0]}"

    def ensure(self, wanted):
        try:
            self.create_one(wanted)
        except ApiError as error:
            if error.code != 409:
                raise

    def with_classes(self, pod):
        """Admission refuses a priority or an overhead that no class provides, so make the classes that do."""
        spec = dict(pod["spec"])
        never = spec.get("preemptionPolicy") == "Never"
        if (spec.get("priority") or never) and "priorityClassName" not in spec:
            value = spec.get("priority", 0)
            name = spec["priorityClassName"] = f"priority-{value}" + ("-never" if never else "")
            self.ensure(objects.priority_class(name, value, preemption_policy=spec.get("preemptionPolicy")))
        if "overhead" in spec and "runtimeClassName" not in spec:
            name = spec["runtimeClassName"] = (
                "runtime-" + hashlib.sha256(repr(spec["overhead"]).encode()).hexdigest()[:6]
            )
            overhead = {"podFixed": spec["overhead"]}
            self.ensure(objects.resource("node.k8s.io/v1", "RuntimeClass", name, handler="sandbox", overhead=overhead))
        return {**pod, "spec": spec}

    def install_crd(self, api_version, kind, plural=None, *, namespaced=True):
        """A schemaless custom resource, whose status is an ordinary field."""
        group, version = api_version.split("/")
        plural = plural or f"{kind.lower()}s"
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        definition = objects.resource(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            f"{plural}.{group}",
            annotations={"api-approved.kubernetes.io": "unapproved, for tests"},
            spec={
                "group": group,
                "scope": "Namespaced" if namespaced else "Cluster",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
            },
        )
        self.ensure(definition)
        wait_for(lambda: self._get(f"/apis/{api_version}/{plural}"), f"{kind} to be served")
        self.resource(kind, api_version)

    def grant(self, user, resources, *, namespace=None, verbs=("get", "list", "watch")):
        """Let `user` use `resources` ("pods", "pods/log", "*") of any group, in one namespace or everywhere."""
        rule = {"apiGroups": ["*"], "resources": list(resources), "verbs": list(verbs)}
        name = f"{user}-{hashlib.sha256(repr(rule).encode()).hexdigest()[:8]}"
        kind = "Role" if namespace else "ClusterRole"
        group = "rbac.authorization.k8s.io"
        self.ensure(objects.resource(f"{group}/v1", kind, name, namespace, rules=[rule]))
        binding = {
            "roleRef": {"apiGroup": group, "kind": kind, "name": name},
            "subjects": [{"kind": "User", "name": user}],
        }
        self.ensure(objects.resource(f"{group}/v1", f"{kind}Binding", name, namespace, **binding))
        wait_for(lambda: self.may(user, verbs[0], rule["resources"][0], namespace), f"the rights of {user}")

    def may(self, user, verb, resource, namespace=None):
        plural, _, subresource = resource.partition("/")
        attributes = objects.fields(verb=verb, resource=plural, subresource=subresource, namespace=namespace)
        review = {"spec": {"user": user, "resourceAttributes": attributes}}
        return self.api("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"]
