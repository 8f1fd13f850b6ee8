"""The rules for one list of lifecycle policies. A job's list and each task's are judged apart."""

from collections.abc import Sequence

from pumice.api.duration import parse_duration
from pumice.api.job import JobAction, JobEvent, LifecyclePolicy
from pumice_admission.rules.verdict import Finding, Findings

_INTERNAL_EVENTS = (JobEvent.POD_RUNNING, JobEvent.OUT_OF_SYNC, JobEvent.COMMAND_ISSUED)
_EVENTS = tuple(event for event in JobEvent if event not in _INTERNAL_EVENTS)
_ACTIONS = tuple(JobAction)


def policy_faults(policies: Sequence[LifecyclePolicy], path: str) -> Findings:
    events_seen: set[str] = set()
    codes_seen: set[int] = set()
    for position, policy in enumerate(policies):
        here = f"{path}[{position}]"
        yield from _own_faults(policy, here)
        for event in sorted(events_seen.intersection(policy.all_events)):
            yield Finding(here, f"duplicate event {event} across different policy")
        events_seen.update(policy.all_events)
        if policy.exit_code:
            if policy.exit_code in codes_seen:
                yield Finding(f"{here}.exitCode", f"duplicate exitCode {policy.exit_code}")
            codes_seen.add(policy.exit_code)
    if JobEvent.ANY in events_seen and len(events_seen) > 1:
        yield Finding(path, "if there's * here, no other policy should be here")


def policy_warnings(policies: Sequence[LifecyclePolicy], path: str) -> Findings:
    """Policies that Volcano admits, but that can never do anything."""
    for position, policy in enumerate(policies):
        here = f"{path}[{position}]"
        if policy.exit_code is not None and policy.action not in _ACTIONS:
            yield Finding(f"{here}.action", f"the policy does nothing: {_not_an_action(policy.action)}")
        if JobEvent.JOB_UPDATED in policy.all_events:
            yield Finding(here, "the event JobUpdated is never raised")
        if JobEvent.POD_PENDING in policy.all_events and policy.timeout is None:
            yield Finding(here, "the event PodPending matches only a policy that has a timeout")


def duration_faults(text: str | None, path: str) -> Findings:
    if text is not None:
        try:
            parse_duration(text)
        except ValueError as error:
            yield Finding(path, str(error))


def _own_faults(policy: LifecyclePolicy, path: str) -> Findings:
    if policy.all_events and policy.exit_code is not None:
        yield Finding(path, "must not specify event and exitCode simultaneously")
    if not policy.all_events and policy.exit_code is None:
        yield Finding(path, "either event and exitCode should be specified")
    for event in dict.fromkeys(policy.all_events):
        if event not in _EVENTS:
            field = "event" if event == policy.event else "events"
            yield Finding(f"{path}.{field}", f"invalid policy event {event!r}; the events are {', '.join(_EVENTS)}")
    if policy.all_events and policy.action not in _ACTIONS:
        yield Finding(f"{path}.action", _not_an_action(policy.action))
    if policy.exit_code == 0:
        yield Finding(f"{path}.exitCode", "0 is not a valid error code")
    yield from duration_faults(policy.timeout, f"{path}.timeout")


def _not_an_action(action: str) -> str:
    return f"invalid policy action {action!r}; the actions are {', '.join(_ACTIONS)}"
