import pytest

from pumice.api.job import Job
from pumice_admission.rules.plugins import plugin_faults, plugin_warnings
from pumice_sandbox.builders import job, task

ROLES = task("master", 1), task("worker", 2)
RAY = task("head", 1, containers=[{"name": "head"}]), task("worker", 1, containers=[{"name": "worker"}])


def spec(plugins, *tasks):
    return Job.model_validate(job("j", *(tasks or ROLES), plugins=plugins)).spec


QUIET = {
    "the usual roles": spec({"pytorch": ["--port=1"], "mpi": [], "hcclrank": [], "env": [], "svc": [], "ssh": []}),
    "a master alone": spec({"pytorch": []}, task("master", 1)),
    "tensorflow on one pod": spec({"tensorflow": []}, task("solo", 1)),
    "ray": spec({"ray": []}, *RAY),
    "thousands of hosts as files only": spec({"svc": ["--inject-hosts-env=false"]}, task("w", 20_000)),
}


@pytest.mark.parametrize("spec", QUIET.values(), ids=list(QUIET))
def test_no_warning(spec):
    assert list(plugin_warnings(spec, "j")) == []


WARNED = {
    "a misspelt argument": (
        spec({"pytorch": ["--port=1", "--mastr=m", "--worker=w"]}),
        "spec.plugins[pytorch][1]: unknown argument --mastr; did you mean --master? (it and the arguments after it",
    ),
    "an argument for env": (spec({"env": ["--all"]}), "takes no arguments (it is ignored)"),
    "no such port": (spec({"ssh": ["--ssh-port=0"]}), "0 is not a port number"),
    "half a key pair": (spec({"ssh": ["--ssh-private-key=x"]}), "give both"),
    "pytorch without its master": (spec({"pytorch": ["--master=m"]}), "will do nothing: no task is named 'm'"),
    "mpi without its workers": (spec({"mpi": []}, task("master", 1), task("w", 2)), "no task is named 'worker'"),
    "tensorflow without any role": (spec({"tensorflow": []}, task("w", 2)), "TF_CONFIG will list no host"),
    "ray without its container": (spec({"ray": []}, RAY[0], task("worker", 1)), "--workerContainer=NAME"),
    "too many hosts for a variable": (spec({"svc": []}, task("w", 20_000)), "--inject-hosts-env=false"),
    "many tasks": (spec({"svc": []}, *(task(f"t{number}", 1) for number in range(201))), "402 variables"),
    "too many hosts for a ConfigMap": (spec({"svc": []}, task("w", 90_000)), "1 MiB"),
}


@pytest.mark.parametrize(("spec", "words"), WARNED.values(), ids=list(WARNED))
def test_one_warning(spec, words):
    (warning,) = plugin_warnings(spec, "j")
    assert words in str(warning)


@pytest.mark.parametrize(("length", "refused"), [(54, False), (55, True)])
def test_the_name_of_rays_service_must_fit(length, refused):
    assert bool(list(plugin_faults(spec({"ray": []}, *RAY), "j" * length))) == refused
