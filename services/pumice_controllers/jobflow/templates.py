"""Keeps each JobTemplate's list of the jobs that were made from it."""

from pumice.api.objects import Key
from pumice.runtime.controller import Controller, Result
from pumice_controllers.caches import Caches
from pumice_controllers.job.views import JobView
from pumice_controllers.jobflow.steps import CREATED_BY_TEMPLATE

# However many jobs come and go, a template's list is written this often at most.
_BATCH_SECONDS = 0.5


class JobTemplateController(Controller):
    def __init__(self, name: str, caches: Caches) -> None:
        super().__init__(name, self.reconcile, core=False)
        self._templates = caches.job_templates
        self._made_from = caches.jobs.index(_template_keys)
        self.watch(self._templates)
        self.needs(caches.jobs)
        caches.jobs.subscribe(self._job_changed)

    async def reconcile(self, key: Key) -> Result:
        entry = self._templates.entry(key)
        names = tuple(sorted(job.name for job in self._made_from.keys(key)))
        if entry and not entry.value.deleting and names != entry.value.resource.status.job_depends_on_list:
            await self._templates.patch(entry, {"status": {"jobDependsOnList": names or None}}, subresource="status")
        return Result.done()

    def _job_changed(self, _key: Key, old: JobView | None, new: JobView | None) -> None:
        before, after = (_template_keys(job) if job else () for job in (old, new))
        if before != after:
            for key in (*before, *after):
                self.enqueue(key, after=_BATCH_SECONDS)


def _template_keys(job: JobView) -> tuple[Key, ...]:
    mark = job.metadata.labels.get(CREATED_BY_TEMPLATE) or job.metadata.annotations.get(CREATED_BY_TEMPLATE)
    if not mark:
        return ()
    # A template's name may have dots, but a namespace's may not.
    namespace, _, name = mark.partition(".")
    return (Key(namespace, name),) if namespace == job.metadata.namespace else ()
