"""Check params.yaml, and note each stage's settings, code, libraries and input files."""

from tumorbench import paths
from tumorbench.errors import reported
from tumorbench.pipeline.planning import announce, write_plans
from tumorbench.settings.study import load_study

if __name__ == "__main__":
    with reported():
        study = load_study(paths.PARAMS)
        write_plans(study)
        announce(study)
