import io
import re

from rich.console import Console

from pumice_cli.simulate.configurations import candidates
from pumice_cli.simulate.page import render_page
from pumice_cli.simulate.plots import drawn_window
from pumice_cli.simulate.printing import print_comparison
from pumice_cli.simulate.progress import ProgressLines
from pumice_cli.simulate.summary import summary
from pumice_cli.simulate.timeline import MOST_JOBS, timeline
from pumice_simulator.report.figures import compare
from tests.simulator.report.histories import Story, random_story


def page(*stories):
    comparison = compare({f"run-{index}": story.history for index, story in enumerate(stories)})
    return render_page(comparison, ["day.yaml"], candidates([], []) * len(stories), [])


def test_the_page_does_not_grow_with_the_jobs():
    few, many = (len(page(random_story(1, jobs))) for jobs in (1000, 10_000))
    assert many < 1.3 * few < 400_000


def test_a_timeline_of_many_jobs_keeps_the_worst_and_is_the_same_for_each_run():
    stories = random_story(1, 400), random_story(1, 400)
    stories[0].job("starved", 0)
    stories[1].job("starved", 0, 0, 1)
    comparison = compare({"a": stories[0].history, "b": stories[1].history})
    first, second = (
        [row.name for rows in queues.values() for row in rows]
        for queues in timeline(comparison, drawn_window(comparison))
    )
    assert first == second
    assert len(first) == MOST_JOBS
    assert "starved" in first


def test_one_instant_is_drawn_too():
    story = Story(end=0)
    story.job("runs", 0, 0, gpus=4)
    story.job("waits", 0, gpus=8)
    drawn = page(story)
    assert re.findall(r'<rect class="(\w+)" x="0%" width="100%"', drawn) == ["running", "waiting"]
    assert 'd="M0 50.0H100"' in drawn


def test_the_best_is_marked_unless_it_is_a_lower_bound():
    prompt, late, never = Story(), Story(), Story()
    prompt.job("job", 0, 10)
    late.job("job", 0, 90)
    never.job("job", 95)

    def median(*stories):
        line = summary(compare({str(index): each.history for index, each in enumerate(stories)}))["Wait"][0]
        return list(zip(line.texts, line.best, strict=True))

    assert median(late, prompt) == [("1m30s", False), ("10s", True)]
    assert median(late, late) == [("1m30s", False)] * 2
    assert median(late, never) == [("1m30s", False), (">5s", False)]


def test_a_terminal_gets_no_escape_sequence_from_a_name(capsys):
    story = Story()
    story.job("a\x1b[2J", queue="[red]q").reason = "no\x1b]0;title\a room"
    print_comparison(compare({"one": story.history}))
    printed = capsys.readouterr().out
    assert "\x1b" not in printed
    assert re.search(r"a\\x1b\[2J +\[red\]q +1 +1m40s +\[1\]\n\[1\] no\\x1b\]0;title\\x07 room", printed)


def test_progress_is_a_few_lines_and_none_for_a_short_run():
    def lines(seconds):
        console, clock = Console(file=io.StringIO()), iter(seconds * step / 1000 for step in range(1002))
        report = ProgressLines(console, "Simulating", clock.__next__)
        for done in range(1001):
            report(done, 1000)
        return console.file.getvalue().splitlines()

    assert lines(1) == []
    assert lines(20) == [f"Simulating: {percent}%" for percent in (10, 20, 40, 60, 80, 100)]
