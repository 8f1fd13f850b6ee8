"""One of Pumice's services, under a test's control."""

import json

from prometheus_client.parser import text_string_to_metric_families

from pumice_sandbox.services import Admission, Service


class ServiceHandle:
    def __init__(self, name, control_plane, client, replica=""):
        self.name = name
        self._client = client
        self._registered = self._launched = False
        self.service = (
            Admission(control_plane, replica=replica)
            if name == "admission"
            else Service(name, control_plane, replica=replica)
        )

    @property
    def process(self):
        """For `.pid`, `.exit_code` and `.send_signal(number)`."""
        return self.service.process

    def launch(self, *flags, kubeconfig=None, environment=None):
        """Start it and wait for nothing. Leader election is off unless `flags` turn it on.

        `environment` adds variables, to this launch and to later ones.
        """
        self.service.environment |= {name: str(value) for name, value in (environment or {}).items()}
        self.service.launch(*flags, kubeconfig=kubeconfig)
        self._launched = True

    async def start(self, *flags, kubeconfig=None, ready=True, hooks=(), environment=None):
        """Start it and wait until it is ready or, with `ready=False`, until /readyz answers at all.

        The first time that admission is ready, the usual webhooks and the paths in `hooks` are put in force.
        """
        self.launch(*flags, kubeconfig=kubeconfig, environment=environment)
        if not ready:
            await self.process.wait_until(self._answers, "answer")
            return
        await self.service.wait_ready()
        if self.name == "admission" and not self._registered:
            await self.service.register(self._client, hooks)
            self._registered = True

    async def _answers(self):
        status, _ = await self.service.fetch("/readyz")
        return status != 0

    async def stop(self):
        """SIGTERM. Returns the exit code."""
        return await self.process.stop()

    def kill(self):
        self.process.kill()

    async def healthz(self):
        status, _ = await self.service.fetch("/healthz")
        return status

    async def readyz(self):
        """The status code and the parsed report; (0, {}) while nothing answers."""
        status, body = await self.service.fetch("/readyz")
        return status, json.loads(body or "{}")

    async def metrics(self):
        """The text of /metrics."""
        _, body = await self.service.fetch("/metrics")
        return body

    async def metric(self, name, **labels):
        """The sum of the samples that have this name and these labels, or None if there are none."""
        # Without the TYPE lines the parser leaves the names of counters alone, whether or not they end in _total.
        lines = [line for line in (await self.metrics()).splitlines() if line.startswith(name)]
        values = [
            sample.value
            for family in text_string_to_metric_families("\n".join(lines))
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def log(self):
        """All that it has written in this test, across restarts."""
        return self.process.log()

    def show_log(self):
        """pytest shows what is printed here only for a test that failed."""
        print(f"---- {self.process.name} ----\n{self.process.log(200)}")  # noqa: T201

    def close(self):
        if self._launched:
            self.kill()
            self.show_log()
            self.process.log_path.unlink()
