"""The MemberCluster kind: a cluster to which a hub may send jobs."""

from typing import Annotated

from pydantic import Field

from pumice.api.fields import Count, DnsSubdomain, Name, ResourceList, Schema
from pumice.api.meta import Condition, Model, Resource

READY = "Ready"
DEFAULT_SECRET_KEY = "kubeconfig"


class MemberClusterSpec(Model):
    secret_name: DnsSubdomain = Field(
        "", description="The Secret that holds the member's kubeconfig, in the namespace where Pumice is installed."
    )
    secret_key: Annotated[Name, Schema(default=DEFAULT_SECRET_KEY)] = Field(
        DEFAULT_SECRET_KEY, description="The key of the kubeconfig in that Secret."
    )
    hub: bool = Field(False, description="The member is this cluster itself. In place of secretName.")
    unschedulable: bool = Field(False, description="Send no more jobs. Those that are there go on.")


class MemberClusterStatus(Model):
    conditions: tuple[Condition, ...] = Field((), description="Ready, and if the member is not, why.")
    cluster_id: str = Field("", description="The UID of the member's kube-system namespace, which identifies it.")
    nodes: Count = Field(0, description="Nodes that are ready and not cordoned.")
    allocatable: ResourceList = Field(default_factory=dict, description="What those nodes offer.")
    free: ResourceList = Field(
        default_factory=dict, description="What is left after their pods, and the dispatched pods that are not bound."
    )
    jobs: Count = Field(0, description="Jobs that were sent to the member and have not ended.")

    @property
    def readiness(self) -> Condition | None:
        return next((condition for condition in self.conditions if condition.type == READY), None)


class MemberCluster(Resource):
    """A cluster to which this one may dispatch Jobs. Jobs choose members by name or by these objects' labels."""

    spec: MemberClusterSpec = Field(default_factory=MemberClusterSpec, description="How to reach the member.")
    status: MemberClusterStatus = Field(default_factory=MemberClusterStatus, description="Its health and its room.")
