"""Read what the earlier stages left, for exactly the selected models and seeds."""

from dataclasses import dataclass
from functools import cached_property, partial

from tumorbench import paths
from tumorbench.audit.result import Audit
from tumorbench.datasets.about import About
from tumorbench.datasets.reading import Reading
from tumorbench.datasets.subgroups import Subgroups
from tumorbench.evaluation.cost import Cost
from tumorbench.evaluation.external import External
from tumorbench.evaluation.metrics import Assessment
from tumorbench.evaluation.scores import FittedRun, Scores
from tumorbench.explain.result import Explanation
from tumorbench.models.run import Run
from tumorbench.report.cohort import Cohort
from tumorbench.splitting.corrected import load_corrected
from tumorbench.training.settings import Searches

AUTO = "auto"


@dataclass(frozen=True)
class ModelResults:
    scores: list[Scores]  # one for each seed
    assessments: list[Assessment]
    cost: Cost | None  # None for predictions made elsewhere
    explanation: Explanation | None
    searches: Searches | None

    @classmethod
    def load(cls, model: str, seeds: list[int]) -> "ModelResults":
        made = partial(paths.made, model)
        return cls(
            [Scores.load(made(paths.evaluation(model, seed))) for seed in seeds],
            [Assessment.load(made(paths.assessment(model, seed))) for seed in seeds],
            Cost.load_if_made(made(paths.profile(model))),
            Explanation.load(paths.explanation(model)),
            Searches.load_if_made(paths.tuning(model)),
        )

    @cached_property
    def test(self) -> list[Scores]:
        return [scores.of("test") for scores in self.scores]

    @property
    def run(self) -> Run:
        return self.scores[0].runs[0].run

    @property
    def runs(self) -> list[FittedRun]:
        return [run for scores in self.test for run in scores.runs]


class Results:
    def __init__(self, models: list[str], seeds: list[int], title: str = AUTO, credit: str = AUTO) -> None:
        self.seeds = seeds
        self.store, self.split = load_corrected()
        self.audit, self.external = Audit.load(paths.AUDIT), External.load(paths.EXTERNAL)
        given = {name: text for name, text in (("title", title), ("credit", credit)) if text != AUTO}
        self.about = self.store.about.model_copy(update=given)
        self.uncredited = self.about.private and credit == AUTO
        self.reference = About.load_if_made(paths.REFERENCE)
        self.subgroups = Subgroups.load(paths.SUBGROUPS)
        self.cohort = Cohort(self.split, self.audit.images["patient"], self.subgroups)
        self.models = {name: ModelResults.load(name, seeds) for name in models}
        run = self.models[models[0]].run
        self.healthy = healthy = run.healthy_index(self.store.classes)
        self.healthy_class = run.healthy_class if healthy is None else self.store.classes[healthy]
        self.recipe, self.reading = run.recipe, Reading.load(paths.READING)
        self.images = "scans" if self.store.is_scan.all() else "images"  # what the report calls them
        # What every chart and panel says about the data behind it.
        self.stamp = "synthetic data" if self.store.about.synthetic else f"{self.store.about.name} data"

    @property
    def reference_name(self) -> str:
        if not self.reference or self.reference.private:
            return "a local reference dataset"
        return f"the {self.reference.title} ({self.reference.credit})"
