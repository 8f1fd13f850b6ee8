"""What end-to-end tests import. The fixtures are described in e2e/conftest.py."""

from e2e.support.cluster import node
from e2e.support.waiting import eventually, stays
from pumice_sandbox.builders import job, manifest, pod, pod_group, pod_template, queue, task
from pumice_sandbox.nodes import GPU

__all__ = ["GPU", "eventually", "job", "manifest", "node", "pod", "pod_group", "pod_template", "queue", "stays", "task"]
