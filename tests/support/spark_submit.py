"""Real spark-submit against the real control plane.

No kubelet runs a driver's pod, so `drive` runs the driver as a local process, from its ConfigMap, as the image's
entrypoint would. It creates real executor pods, which are scheduled and never start.
"""

import shutil
import subprocess
import sys
from contextlib import contextmanager

from tests.support import objects
from tests.support.processes import Server, free_ports
from tests.support.pyspark_release import spark_home

PATIENCE = 600
IDLE_PROGRAM = "import time\nfrom pyspark import SparkContext\n\nSparkContext()\ntime.sleep(3600)\n"
_JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dkubernetes.auth.tryServiceAccount=false"


def has_java():
    return shutil.which("java") is not None


class Spark:
    def __init__(self, release, plane, directory):
        self.plane, self.directory = plane, directory
        self.home = spark_home(release)
        self.program = directory / "idle.py"
        self.program.write_text(IDLE_PROGRAM)
        self.log = directory / "driver.log"
        self.environment = plane.environment() | {
            "SPARK_HOME": str(self.home),
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_HOSTNAME": "localhost",
            "SPARK_LOCAL_DIRS": str(directory),
            "PYSPARK_PYTHON": sys.executable,
            "JAVA_TOOL_OPTIONS": f"{_JVM_OPTIONS} -Djava.io.tmpdir={directory}",
            "TZ": "UTC",
        }

    def submit(self, conf, namespace, *, python=False):
        """Submit in cluster mode, and return the driver's pod."""
        main = ["local:///opt/app/idle.py"] if python else ["--class", "Idle", "local:///opt/app/idle.jar"]
        conf = {"spark.kubernetes.submission.waitAppCompletion": "false", **conf}
        command = [*self._command("cluster", self._common(namespace) | conf), *main]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode == 0, done.stderr[-3000:]
        (driver,) = self.pods(namespace, "driver")
        return driver

    @contextmanager
    def drive(self, driver):
        """Run the driver of a cluster-mode submit."""
        namespace = driver["metadata"]["namespace"]
        (volume,) = (each for each in driver["spec"]["volumes"] if each["name"] == "spark-conf-volume-driver")
        config = self.plane.get("ConfigMap", volume["configMap"]["name"], namespace)
        submitted = self.directory / "spark.properties"
        submitted.write_text(config["data"]["spark.properties"])
        self.plane.patch(self.plane.verdict(driver), status={"phase": "Running"})
        self.plane.patch(driver, status={"conditions": [{"type": "Ready", "status": "True"}]})
        conf = {
            "spark.jars": "",
            "spark.kubernetes.driver.master": self.plane.url,
            "spark.kubernetes.authenticate.driver.mounted.caCertFile": self.plane.ca_file,
            "spark.kubernetes.authenticate.driver.mounted.oauthToken": self.plane.token("admin"),
        }
        for volume in driver["spec"]["volumes"]:
            if volume["name"] == "pod-template-volume":
                template = self.directory / "mounted-template.yaml"
                (text,) = self.plane.get("ConfigMap", volume["configMap"]["name"], namespace)["data"].values()
                template.write_text(text)
                conf["spark.kubernetes.executor.podTemplateFile"] = template
        with self._running(conf, "--properties-file", submitted):
            yield

    @contextmanager
    def client(self, conf, namespace):
        """Run a PySpark driver in client mode."""
        with self._running(self._common(namespace) | conf):
            yield

    def pods(self, namespace, role="executor"):
        return self.plane.items("Pod", namespace, label_selector=f"spark-role={role}")

    def executors(self, namespace, count):
        """Wait for this many executors, and for the scheduler's verdict on each."""
        self._driver.wait_for(lambda: len(self.pods(namespace)) >= count, f"{count} executors")
        return [self.plane.verdict(pod) for pod in self.pods(namespace)]

    def logged(self, text):
        self._driver.wait_for(lambda: text in self.log.read_text(), f"a line with {text!r}")

    def clear(self, namespace):
        for pod in self.plane.items("Pod", namespace):
            self.plane.delete(pod)
        self.plane.sync_scheduler()

    def _common(self, namespace):
        self.plane.ensure(objects.namespace(namespace))
        return {
            "spark.app.name": "etl",
            "spark.kubernetes.namespace": namespace,
            "spark.kubernetes.container.image": objects.IMAGE,
            "spark.ui.enabled": "false",
        }

    def _command(self, mode, conf, *options):
        pairs = [part for key, value in conf.items() for part in ("--conf", f"{key}={value}")]
        master = ["--master", f"k8s://{self.plane.url}", "--deploy-mode", mode]
        return ["bash", self.home / "bin" / "spark-submit", *master, *options, *pairs]

    @contextmanager
    def _running(self, conf, *options):
        port, blocks = free_ports(2)
        local = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.port": port,
            "spark.driver.blockManager.port": blocks,
        }
        command = [*self._command("client", conf | local, *options), self.program]
        self._driver = Server(command, self.log, self.environment)
        try:
            yield
        finally:
            self._driver.stop()
