from hack.bench.arena import Contestant, Size
from hack.bench.report import Run, race_heading, race_table

UNITS = {"drain": "pods/s", "jobs": "pods/s", "backlog": "cores"}


def cells(results):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in race_table(results, UNITS).splitlines()[2:]]


def test_medians_and_ratios():
    ours = [Run(figure, cpu_seconds=figure / 100, peak_mib=150) for figure in (900, 100, 800)]
    assert cells({("drain", Contestant.PUMICE): ours, ("drain", Contestant.CEILING): [Run(1000)]}) == [
        ["drain", "pumice", "800 pods/s", "100 to 900", "", "8.0 s", "150 MiB"],
        ["drain", "ceiling", "1,000 pods/s", "", "0.80", "", ""],
    ]


def test_there_is_no_ratio_to_zero_or_without_pumice():
    results = {
        ("backlog", Contestant.PUMICE): [Run(0.01)],
        ("backlog", Contestant.KUBE_SCHEDULER): [Run(0)],
        ("jobs", Contestant.CEILING): [Run(400)],
    }
    assert [row[4] for row in cells(results)] == ["", "", ""]


def test_the_heading_names_the_races_only_if_they_differ_in_size():
    usual, large = Size(2000, 5000, 1, 1), Size(5000, 50000, 1, 1)
    assert race_heading({"large": large}) == "5,000 nodes, 50,000 pods"
    assert race_heading({"drain": usual, "large": large, "jobs": usual}) == (
        "drain, jobs: 2,000 nodes, 5,000 pods; large: 5,000 nodes, 50,000 pods"
    )
