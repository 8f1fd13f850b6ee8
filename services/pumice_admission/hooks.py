"""The webhooks: their paths, the names that Volcano gives them, and what each is asked about."""

from dataclasses import dataclass

from pumice.api import kinds

CREATE, UPDATE, DELETE = "CREATE", "UPDATE", "DELETE"


@dataclass(frozen=True)
class Hook:
    kind: kinds.Kind
    verb: str
    name: str
    operations: tuple[str, ...]

    @property
    def path(self) -> str:
        return f"/{self.kind.plural}/{self.verb}"

    @property
    def mutates(self) -> bool:
        return self.verb == "mutate"

    @property
    def configuration_kind(self) -> kinds.Kind:
        return kinds.MUTATING_WEBHOOKS if self.mutates else kinds.VALIDATING_WEBHOOKS

    @property
    def configuration_name(self) -> str:
        return f"volcano-admission-service-{self.kind.plural}-{self.verb}"


HOOKS = {
    hook.path: hook
    for hook in (
        # Updates are hooked too, so that applying a manifest again does not strip the job of its defaults.
        Hook(kinds.JOB, "mutate", "mutatejob.volcano.sh", (CREATE, UPDATE)),
        Hook(kinds.JOB, "validate", "validatejob.volcano.sh", (CREATE, UPDATE)),
        Hook(kinds.QUEUE, "mutate", "mutatequeue.volcano.sh", (CREATE,)),
        Hook(kinds.QUEUE, "validate", "validatequeue.volcano.sh", (CREATE, UPDATE, DELETE)),
        Hook(kinds.POD_GROUP, "mutate", "mutatepodgroup.volcano.sh", (CREATE,)),
        Hook(kinds.POD_GROUP, "validate", "validatepodgroup.volcano.sh", (CREATE,)),
        Hook(kinds.POD, "mutate", "mutatepod.volcano.sh", (CREATE,)),
        Hook(kinds.POD, "validate", "validatepod.volcano.sh", (CREATE,)),
        Hook(kinds.CRON_JOB, "validate", "validatecronjob.volcano.sh", (CREATE, UPDATE)),
        Hook(kinds.HYPER_NODE, "validate", "validatehypernodes.volcano.sh", (CREATE, UPDATE)),
        Hook(kinds.JOB_FLOW, "validate", "validatejobflow.volcano.sh", (CREATE, UPDATE)),
        # Volcano has no such webhooks.
        Hook(kinds.JOB_TEMPLATE, "validate", "validatejobtemplate.volcano.sh", (CREATE, UPDATE)),
        Hook(kinds.VOLCANO_JOB, "validate", "validatevolcanojob.volcano.sh", (CREATE, UPDATE)),
        Hook(kinds.HYPER_JOB, "validate", "validatehyperjob.volcano.sh", (CREATE, UPDATE)),
        Hook(kinds.COMMAND, "validate", "validatecommand.volcano.sh", (CREATE, UPDATE)),
    )
}
