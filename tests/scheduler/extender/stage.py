"""A World whose extender is a few functions, which answer when the test says so."""

from pumice_scheduler.plugins.extender.questions import Answer, Judgement, Objection, Placing, Question
from tests.scheduler.world import World, configuration

URL = "http://127.0.0.1:1/never-called"


def entry(switches=None, **arguments):
    given = {f"extender.{name}": value for name, value in {"urlPrefix": URL, **arguments}.items()}
    return {"name": "extender", "arguments": given, **(switches or {})}


def extended(actions=None, more=(), switches=None, plugin_arguments=None, **arguments):
    tier = ["priority", "gang", entry(switches, **arguments), "predicates", "proportion", "nodeorder", *more]
    return configuration(actions, [tier], plugin_arguments)


def judging(refuses=lambda pod, node: False, scores=None):
    def judge(topic):
        judgements = {}
        for task, names in topic.pods:
            refused = frozenset(name for name in names if refuses(task.info.key.name, name))
            objections = (Objection("node(s) refused by the extender (no)", False, refused),) if refused else ()
            passed = frozenset(names) - refused
            judgements[task.info.uid] = Judgement(passed, objections, frozenset((scores or {}).items()))
        return judgements

    return judge


class Stage(World):
    def __init__(self, *objects, config, answers=None):
        self.answers = {Placing: judging()} | (answers or {})
        """By the type of topic. A function may return an exception, for a failure."""
        self.is_silent = False
        self.asked, self.unanswered = [], []
        super().__init__(*objects, config=config)

    def topics(self, kind=Placing):
        return [question.topic for question in self.asked if isinstance(question.topic, kind)]

    def answer(self, question):
        self.unanswered.remove(question)
        result = self.answers[type(question.topic)](question.topic)
        failed = isinstance(result, Exception)
        return self.tell(Answer(question, error=str(result)) if failed else Answer(question, result))

    def speak(self):
        self.is_silent = False
        for question in list(self.unanswered):
            self.answer(question)
        return self

    def run(self, *seconds):
        super().run(*seconds)
        assert not self.faults
        return self

    def _obey(self, decision):
        if isinstance(decision, Question):
            self.asked.append(decision)
            if type(decision.topic) in self.answers:
                self.unanswered.append(decision)
                if not self.is_silent:
                    self.answer(decision)
        super()._obey(decision)
