"""Write down what each stage depends on that DVC cannot see by itself."""

import ast
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from tumorbench import paths
from tumorbench.files import emptied
from tumorbench.pipeline.custom import Custom
from tumorbench.pipeline.fingerprint import Fingerprint, syntax_tree
from tumorbench.pipeline.inputs import Input
from tumorbench.pipeline.stage import Plan
from tumorbench.settings.custom import custom_files
from tumorbench.settings.recipes import FRAMING
from tumorbench.settings.study import Study
from tumorbench.sources.catalog import DOWNLOADS, download_notice


def write_plans(study: Study) -> None:
    offered = _offered(study)
    emptied(paths.PLANS)
    for script in sorted(paths.STAGES.glob("[!_.]*.py")):
        if script.stem != "plan":
            settings = to_jsonable_python({name: offered[name] for name in _wanted(script)})
            Plan(settings=settings, fingerprint=Fingerprint.of(script)).save(paths.plan(script.stem))


def announce(study: Study) -> None:
    print(f"{', '.join(study.selected)} on {study.dataset}: {study.recipe} recipe, {study.split} split")
    if study.model != "all":
        print("-S stays in params.yaml. To go back to every model: dvc exp run -S model=all")
    uses = {"reference": study.reference, "external": study.external}
    if study.source == "none":
        uses["dataset"] = study.dataset
    for setting, name in uses.items():
        if name in DOWNLOADS and (notice := download_notice(name)):
            skip = " It supplies patient ids and masks; -S reference=none goes on without them."
            print(f"{notice}, as `{setting}`.{skip if setting == 'reference' else ''}")


def _offered(study: Study) -> dict[str, Any]:
    """What a stage can ask for: the keys of params.yaml, and what follows from them."""
    named = {model: (study.train | study.arch.get(model, {})).get("weights") for model in study.selected}
    # `select` names a missing file, together with whatever else keeps a model from training.
    weights = {
        model: str(file) for model, file in named.items() if file and paths.of_user(str(file)).exists()
    }
    return dict(study) | {
        "source": Input.of("source", study.source, ["none"]),
        "reference": Input.of("reference", study.reference, ["none", *DOWNLOADS]),
        "external": Input.of("external", study.external, ["none", *DOWNLOADS]),
        "weights": [Input.of(f"arch.{name}.weights", file, []) for name, file in weights.items()],
        "corrections": Input.of("corrections", study.corrections, ["none"], alone=True),
        "custom": {name: Custom.of(file) for name, file in custom_files().items() if name in study.selected},
        "custom_names": list(custom_files()),
        "has_reference": study.reference != "none",
        "selected": study.selected,
        "members": study.members,
        "splitting": study.splitting,
        "framing": FRAMING[study.recipe],
    }


def _wanted(script: Path) -> list[str]:
    """The keyword-only parameters of a stage's `main`. Importing the script would be slow."""
    functions = {node.name: node for node in syntax_tree(script).body if isinstance(node, ast.FunctionDef)}
    return [parameter.arg for parameter in functions["main"].args.kwonlyargs]
