"""Check params.yaml, and note each stage's settings, code, libraries and input files."""

from tumorbench import paths
from tumorbench.errors import reported
from tumorbench.pipeline.planning import write_plans
from tumorbench.settings.study import load_study

if __name__ == "__main__":
    with reported():
        study = load_study(paths.PARAMS)
        write_plans(study)
    print(f"{', '.join(study.selected)} on {study.dataset}: {study.recipe} recipe, {study.split} split")
    if study.model != "all":
        print("-S stays in params.yaml. To go back to every model: dvc exp run -S model=all")
