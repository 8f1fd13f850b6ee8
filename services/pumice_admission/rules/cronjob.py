"""The rules for a CronJob's name and timetable."""

import re

from pumice.api.cronjob import CronJob
from pumice.api.schedule import load_zone, parse_schedule
from pumice_admission.rules.job import name_fault, name_of
from pumice_admission.rules.run_time import misplaced_run_time
from pumice_admission.rules.verdict import Finding, Verdict

# It leaves room for the due time in the names of the Jobs.
_LONGEST_NAME = 52
_ZONE_PART = re.compile(r"(?!\.\.?$|-)[A-Za-z0-9._+-]{1,14}")


def validate_cron_job(cron_job: CronJob) -> Verdict:
    metadata, spec = cron_job.metadata, cron_job.spec
    faults = {"metadata.name": _name_fault(name_of(metadata)), "spec.timeZone": _zone_fault(spec.time_zone)}
    return (
        _judge_schedule(spec.schedule)
        + Verdict([Finding(field, fault) for field, fault in faults.items() if fault])
        + misplaced_run_time(metadata, "put it in spec.jobTemplate.metadata.annotations")
    )


def _judge_schedule(text: str) -> Verdict:
    field = "spec.schedule"
    if not text:
        return Verdict([Finding(field, "schedule is required")])
    if "TZ" in text:
        return Verdict([Finding(field, "schedule should not contain TZ or CRON_TZ; use spec.timeZone")])
    try:
        schedule = parse_schedule(text)
    except ValueError as error:
        return Verdict([Finding(field, f"schedule is not a valid cron expression: {error}")])
    return Verdict() if schedule.fires else Verdict(warnings=[Finding(field, "it is never due: there is no such date")])


def _zone_fault(zone: str | None) -> str:
    if zone is None:
        return ""
    if not zone:
        return "timeZone must be nil or non-empty string"
    if not all(_ZONE_PART.fullmatch(part) for part in zone.split("/")):
        return f"unknown timeZone {zone!r}; use a name such as Europe/Berlin"
    if zone.lower() == "local":
        return "timeZone can't be Local; use a name such as Europe/Berlin"
    try:
        load_zone(zone)
    except ValueError as error:
        return f"invalid timeZone: {error}"
    return ""


def _name_fault(name: str) -> str:
    if len(name) > _LONGEST_NAME:
        return f"it has {len(name)} characters, and must be no more than {_LONGEST_NAME} characters"
    return f"invalid cronJob name {name!r}: {fault}" if (fault := name_fault(name)) else ""
