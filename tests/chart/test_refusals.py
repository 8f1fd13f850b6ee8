"""Values that stop an installation, and what the message names."""

import pytest

from hack.helm import HelmError

CASES = {
    "the node agent": ("custom.colocation_enable=true", "custom.colocation_enable cannot be honoured"),
    "the agent scheduler": ("custom.agent_scheduler_enable=true", "its pods would stay Pending"),
    "a collector without lldpctl": ("lldpCollector.enabled=true", "needs lldpCollector.image"),
    "policies in place of the webhook": ("custom.vap_enable=true,custom.admission_enable=false", "nothing would be"),
    "an unknown webhook": ("custom.enabled_admissions=/job/validate", 'names "/job/validate", but the paths are'),
    "a file that the chart lacks": ("basic.scheduler_config_file=config/ci.conf", "--set-file"),
    "Volcano's image": ("basic.image=volcanosh/vc-scheduler:v1.15.1", "which is Volcano's"),
    "no election": ("custom.scheduler_extra_args={--leader-elect=false}", "must share the chart's Lease"),
    "a port in use": ("basic.admission_port=11251", "where the webhook serves its health"),
    "two certificates": ("certificates.existingSecret=a,certificates.certManager.enabled=true", "not both"),
}
MISTAKES = {
    "custum": {},
    "basic": {"image_pull_policy": "always", "admission_port": 70000, "image_tag_version": 1.1, "image": "a b"},
    "custom": {
        "scheduler_replica": 2,
        "controller_replicas": "two",
        "admission_replicas": -1,
        "scheduler_enable": "no",
        "scheduler_sharding_mode": "strict",
        "scheduler_name": 'a" || true',
        "scheduler_schedule_period": 1,
        "scheduler_config_override": {"actions": "allocate"},
        "scheduler_feature_gates": "PriorityClass",
        "controller_worker_threads": 0,
        "default_tolerations": {"operator": "Exists"},
        "default_affinity": {"nodeAfinity": {}},
        "scheduler_resources": {"limit": {}},
    },
}


@pytest.mark.parametrize(("values", "message"), CASES.values(), ids=list(CASES))
def test_what_cannot_be_honoured(render, values, message):
    with pytest.raises(HelmError) as refusal:
        render(f"--set={values}")
    assert message in str(refusal.value)


def test_release_names_that_cannot_begin_a_services_name(render):
    assert max(map(len, render(release="r" * 43).named("Service"))) == 63
    for release in ("r" * 44, "pumice-0.1", "1st"):
        with pytest.raises(HelmError, match="The release's name must"):
            render(release=release)


def test_harmless_forms_of_refused_values(render):
    custom = {"scheduler_sharding_mode": "none", "colocation_enable": "false"}
    assert len(render(custom=custom).named("Deployment")) == 3


def test_the_schema_names_each_misspelt_key_and_wrong_type(render):
    with pytest.raises(HelmError) as refusal:
        render(**MISTAKES)

    wrong = ["custum", *MISTAKES["basic"], *MISTAKES["custom"]]
    assert [key for key in wrong if f"{key}'" not in str(refusal.value) and f"{key}:" not in str(refusal.value)] == []
