"""Check every setting, and write down what each later stage and each model takes from them."""

from pathlib import Path

from stages.common import ARTIFACTS, WORKSPACE, emptied, stage
from stages.inputs import link, local_path
from tumorbench.data.names import normalise_label
from tumorbench.files import write_json
from tumorbench.settings.recipes import BUILT_IN, resolve
from tumorbench.settings.study import existing, load_study


@stage
def main() -> None:
    study = load_study(Path("params.yaml"))
    study = study.model_copy(update={"healthy_class": normalise_label(study.healthy_class)})
    runs = {model: study.run(model) for model in study.selected}
    for model, run in runs.items():
        if model not in BUILT_IN or run.arch.tag != resolve(model, study.recipe).arch.tag:
            from tumorbench.models.build import check  # imports torch, so only for an untried tag

            check(run)
    for setting in ("source", "reference", "external"):
        link(setting, local_path(setting, getattr(study, setting)))
    for model in study.models:
        weights = runs[model].arch.weights if model in runs else None
        link(f"weights-{model}", existing(weights, WORKSPACE, f"arch.{model}.weights") if weights else None)

    def pick(*names: str) -> dict[str, object]:
        return study.model_dump(include=set(names))

    plans = {
        "fetch": pick("dataset", "source"),
        "audit": pick("reference"),
        "split": pick("split", "folds", "split_seed", "validation", "healthy_class")
        | {"grouped_validation": study.recipe != "paper" or study.split == "grouped"},
        "preprocess": study.framing.model_dump(),
        "external": pick("external", "reference"),
        "tune": study.tune.model_dump() if study.tune.enabled else {},
        "study": pick("dataset", "recipe", "split", "folds", "seeds", "healthy_class", "panels")
        | {"models": study.selected},
    }
    emptied(ARTIFACTS / "plan")
    for name, content in plans.items():
        write_json(ARTIFACTS / "plan" / f"{name}.json", content)
    emptied(ARTIFACTS / "selected")
    for model in study.models:
        write_json(
            ARTIFACTS / "selected" / f"{model}.json", runs[model].model_dump() if model in runs else {}
        )

    print(f"{', '.join(study.selected)} on {study.dataset}: {study.recipe} recipe, {study.split} split")
    if study.model != "all":
        print("-S stays in params.yaml. To go back to every model: dvc exp run -S model=all")
