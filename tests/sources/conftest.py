import os

import pytest


@pytest.fixture(autouse=True)
def _no_cluster_of_the_developers(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(("KUBE", "POD_NAMESPACE")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
