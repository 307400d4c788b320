"""Every figure of a study. `metrics/details.json` holds them, and the charts and the report quote them."""

from statistics import fmean
from typing import Any, TypeVar

import numpy as np
from pydantic import field_serializer, field_validator

from tumorbench.arrays import Mask
from tumorbench.evaluation.erasure import Erasure
from tumorbench.evaluation.metrics import Accuracy, Metrics
from tumorbench.explain.result import Localisation, MapMetrics
from tumorbench.report.cohort import Cohort, Part, PatientScores
from tumorbench.report.results import ModelResults, Results
from tumorbench.splitting.split import Split
from tumorbench.statistics.figures import Estimate, Figures, mean_of, spread
from tumorbench.statistics.paired import Pair, compare_pairs
from tumorbench.store.corrections import Corrections

OPTIONAL = ("external_test", "external_by_patient", "slices", "erasure", "explanation", "uncorrected")

F = TypeVar("F", bound=Figures)


class Census(Figures):
    images: int
    groups: int
    test_images: int
    test_leaked: int
    patient_known_share: float


class Corrected(Figures):
    excluded: int
    relabelled: int

    @classmethod
    def of(cls, corrections: Corrections) -> "Corrected":
        return cls(excluded=len(corrections.excluded), relabelled=len(corrections.labels))


class ModelFindings(Figures):
    """Means over the seeds. It says what was trained, lest a cut model read as the published one."""

    architecture: str
    changes: str | None
    weights: str
    depth: int | None
    made_elsewhere: bool  # then it has no size, cost, validation score or temperature
    input_size: int | None
    parameters: int | None
    gflops: float | None
    used_masks: bool
    brightness: float
    val_accuracy: float | None
    val_brier: float | None
    temperature: float | None
    test: Metrics
    by_fold: list[Metrics]
    uncorrected: Metrics | None
    patient_accuracy: Estimate
    subgroups: dict[str, dict[str, PatientScores]]
    sd: dict[str, float | None]
    accuracy_by_seed: list[float | None]
    leaked: Accuracy
    clean: Accuracy
    by_source: dict[str, Metrics]
    external_test: Metrics | None
    external_by_patient: Metrics | None
    slices: Metrics | None
    erasure: Erasure | None
    explanation: MapMetrics | None

    @field_serializer(*OPTIONAL, mode="wrap")
    def _none_as_empty(self, value: Any, dump: Any) -> Any:
        return dump(value) or {}

    @field_validator(*OPTIONAL, mode="before")
    @classmethod
    def _empty_as_none(cls, value: Any) -> Any:
        return value or None

    @property
    def from_scratch(self) -> bool:
        return self.weights.startswith("none")

    @property
    def located(self) -> dict[str, Localisation]:
        """The scores of each map and control over all masked test images. Empty without masks."""
        return (
            {name: by["all"] for name, by in self.explanation.localisation.items()}
            if self.explanation
            else {}
        )


class Findings(Figures):
    best_model: str
    synthetic: bool
    fingerprint: str
    groups: int
    test_images: int
    test_groups: int
    patients: int  # the known ones that were tested
    test_leaked: int
    leaked_share: float
    patient_known_share: float
    corrections: Corrected
    test_corrections: Corrected
    classes: dict[str, Census]
    cohort: dict[str, Part]
    by_model: dict[str, ModelFindings]  # in the order of their validation scores
    pairs: list[Pair]


def find(study: Results) -> Findings:
    split = study.split
    models = {name: _over_seeds(results, study.cohort) for name, results in study.models.items()}
    validated = {name: model for name, model in models.items() if not model.made_elsewhere}
    order = sorted(validated, key=lambda name: (-(models[name].val_accuracy or 0), models[name].val_brier))
    order += [name for name in models if name not in validated]
    correct = {name: np.stack([scores.correct for scores in study.models[name].test]) for name in order}
    return Findings(
        best_model=order[0],
        synthetic=study.store.about.synthetic,
        fingerprint=split.summary.fingerprint,
        groups=len(set(split.groups[split.included])),
        test_images=split.tested.sum(),
        test_groups=len(set(split.groups[split.tested])),
        patients=study.cohort.count(split.tested).patients,
        test_leaked=split.leaked.sum(),
        leaked_share=split.leaked[split.tested].mean(),
        patient_known_share=split.patient_known[split.included].mean(),
        corrections=Corrected.of(study.store.corrections),
        test_corrections=Corrected.of(study.store.corrections.among(split.drawn.tested)),
        classes={
            name: _census(split, split.included & (split.labels == index))
            for index, name in enumerate(study.store.classes)
        },
        cohort=study.cohort.parts(study.store.classes),
        by_model={name: models[name] for name in order},
        pairs=compare_pairs(correct, split.groups[split.tested]),
    )


def _census(split: Split, members: Mask) -> Census:
    return Census(
        images=members.sum(),
        groups=len(set(split.groups[members])),
        test_images=split.tested[members].sum(),
        test_leaked=split.leaked[members].sum(),
        patient_known_share=split.patient_known[members].mean(),
    )


def _mean(repeats: list[F]) -> F | None:
    return type(repeats[0]).average(repeats) if repeats else None


def _over_seeds(results: ModelResults, cohort: Cohort) -> ModelFindings:
    run, seeds, cost = results.run, results.assessments, results.cost
    settings = run.settings
    changes = ({"depth": settings["depth"]} if settings.get("depth") else {}) | settings.get("options", {})
    architecture = run.architecture.partition(".")[0] if "tag" in settings else run.architecture
    tests = [seed.test.model_dump() for seed in seeds]
    return ModelFindings(
        architecture=f"{architecture} (altered)" if changes else architecture,
        changes=", ".join(f"{name}={value}" for name, value in sorted(changes.items())) or None,
        weights=run.starting_weights,
        depth=(cost and cost.blocks) or settings.get("depth"),
        made_elsewhere=run.is_outside,
        input_size=settings.get("size"),
        parameters=cost.parameters if cost else None,
        gflops=cost.gflops if cost else None,
        used_masks=any(fitted.used_masks for fitted in results.runs),
        brightness=max(fitted.run.settings.get("brightness", 0) for fitted in results.runs),
        val_accuracy=mean_of([seed.val_accuracy for seed in seeds]),
        val_brier=mean_of([seed.val_brier for seed in seeds]),
        temperature=None if run.is_outside else fmean(fitted.temperature for fitted in results.runs),
        by_fold=[Metrics.average(fold) for fold in zip(*(seed.by_fold for seed in seeds), strict=True)],
        uncorrected=_mean([seed.uncorrected for seed in seeds if seed.uncorrected]),
        test=Metrics.average([seed.test for seed in seeds]),
        patient_accuracy=cohort.score(results.test, cohort.split.tested).patient_accuracy,
        subgroups=cohort.by_subgroup(results.test),
        sd={
            key: None if run.is_outside else spread([test[key] for test in tests])
            for key in ("accuracy", "macro_f1", "macro_auroc", "ece")
        },
        accuracy_by_seed=[seed.test.accuracy.value for seed in seeds],
        leaked=Accuracy.average([seed.leaked for seed in seeds]),
        clean=Accuracy.average([seed.clean for seed in seeds]),
        by_source={
            name: Metrics.average([seed.by_source[name] for seed in seeds]) for name in seeds[0].by_source
        },
        external_test=_mean([fold for seed in seeds for fold in seed.external]),
        external_by_patient=_mean([fold for seed in seeds for fold in seed.external_by_patient]),
        erasure=_mean([seed.erasure for seed in seeds if seed.erasure]),
        slices=_mean([seed.slices for seed in seeds if seed.slices]),
        explanation=results.explanation.metrics if results.explanation else None,
    )
