# Only `select` reads params.yaml. It writes what each stage and each model takes from it, so a stage
# reruns exactly when its own resolved settings change.
stages:
  select:
    cmd: python -m stages.select
    deps:
    - stages/select.py
    - stages/common.py
    - stages/inputs.py
    - src/tumorbench/settings
    - src/tumorbench/data/names.py
    - src/tumorbench/models
    params:
    - params.yaml:
    outs:
    - artifacts/plan: {cache: false}
    - artifacts/selected: {cache: false}

  fetch:
    cmd: python -m stages.fetch
    deps:
    - stages/fetch.py
    - stages/common.py
    - src/tumorbench/data
    - artifacts/plan/fetch.json
    - data
    - artifacts/links/source
    outs:
    - artifacts/data

  audit:
    cmd: python -m stages.audit
    deps:
    - stages/audit.py
    - stages/common.py
    - stages/datasets.py
    - src/tumorbench/data
    - src/tumorbench/audit
    - artifacts/plan/audit.json
    - artifacts/data
    - artifacts/links/reference
    outs:
    - artifacts/audit

  split:
    cmd: python -m stages.split
    deps:
    - stages/split.py
    - stages/common.py
    - stages/datasets.py
    - src/tumorbench/data
    - src/tumorbench/audit
    - artifacts/plan/audit.json
    - artifacts/plan/split.json
    - artifacts/data
    - artifacts/audit
    outs:
    - artifacts/split

  preprocess:
    cmd: python -m stages.preprocess
    deps:
    - stages/preprocess.py
    - src/tumorbench/settings/run.py
    - stages/common.py
    - stages/datasets.py
    - src/tumorbench/data
    - src/tumorbench/audit
    - artifacts/plan/preprocess.json
    - artifacts/data
    - artifacts/audit
    outs:
    - artifacts/store

  external:
    cmd: python -m stages.external
    deps:
    - stages/external.py
    - src/tumorbench/settings/run.py
    - stages/common.py
    - stages/datasets.py
    - src/tumorbench/data
    - src/tumorbench/audit
    - src/tumorbench/evaluation/external.py
    - artifacts/plan/external.json
    - artifacts/plan/preprocess.json
    - artifacts/data
    - artifacts/split
    - artifacts/links/external
    - artifacts/links/reference
    outs:
    - artifacts/external

  tune:
    foreach: ${models}
    do:
      cmd: python -m stages.tune ${item}
      deps:
      - stages/tune.py
      - stages/common.py
      - stages/jobs.py
      - src/tumorbench/settings/run.py
      - src/tumorbench/data/store.py
      - src/tumorbench/models
      - src/tumorbench/training
      - artifacts/plan/tune.json
      - artifacts/selected/${item}.json
      - artifacts/links/weights-${item}
      - artifacts/store
      - artifacts/split
      outs:
      - artifacts/tune/${item}

  train:
    matrix:
      model: ${models}
      seed: ${seeds}
    cmd: python -m stages.train ${item.model} ${item.seed}
    deps:
    - stages/train.py
    - stages/common.py
    - stages/jobs.py
    - src/tumorbench/settings/run.py
    - src/tumorbench/data/store.py
    - src/tumorbench/models
    - src/tumorbench/training
    - artifacts/selected/${item.model}.json
    - artifacts/links/weights-${item.model}
    - artifacts/tune/${item.model}
    - artifacts/store
    - artifacts/split
    outs:
    - artifacts/train/${item.model}-${item.seed}

  evaluate:
    matrix:
      model: ${models}
      seed: ${seeds}
    cmd: python -m stages.evaluate ${item.model} ${item.seed}
    deps:
    - stages/evaluate.py
    - stages/common.py
    - src/tumorbench/settings/run.py
    - src/tumorbench/data/store.py
    - stages/trained.py
    - src/tumorbench/models
    - src/tumorbench/evaluation
    - artifacts/train/${item.model}-${item.seed}
    - artifacts/store
    - artifacts/split
    - artifacts/external
    outs:
    - artifacts/results/evaluate/${item.model}-${item.seed}
    - artifacts/train/${item.model}-${item.seed}.md

  profile:
    foreach: ${models}
    do:
      cmd: python -m stages.profile ${item} ${seeds[0]}
      deps:
      - stages/profile.py
      - stages/common.py
      - src/tumorbench/settings/run.py
      - stages/trained.py
      - src/tumorbench/models
      - src/tumorbench/evaluation/profile.py
      - artifacts/train/${item}-${seeds[0]}
      outs:
      - artifacts/results/profile/${item}.json
      - artifacts/timings/${item}.json

  explain:
    foreach: ${models}
    do:
      cmd: python -m stages.explain ${item} ${seeds[0]}
      deps:
      - stages/explain.py
      - stages/common.py
      - src/tumorbench/settings/run.py
      - src/tumorbench/data/store.py
      - stages/trained.py
      - src/tumorbench/models
      - src/tumorbench/training/augment.py
      - src/tumorbench/evaluation/intervals.py
      - src/tumorbench/explain
      - artifacts/train/${item}-${seeds[0]}
      - artifacts/store
      - artifacts/split
      outs:
      - artifacts/results/explain/${item}

  compare:
    cmd: python -m stages.compare
    deps:
    - stages/compare.py
    - stages/common.py
    - src/tumorbench/settings/run.py
    - src/tumorbench/data/store.py
    - src/tumorbench/evaluation
    - src/tumorbench/report
    - artifacts/plan/study.json
    - artifacts/audit
    - artifacts/split
    - artifacts/store
    - artifacts/external
    - artifacts/tune
    - artifacts/results
    outs:
    - metrics: {cache: false}
    - plots/charts: {cache: false}
    - plots/panels
    - plots/report.html

metrics:
- metrics/summary.json
- metrics/models.json

plots:
- plots/charts/accuracy.csv:
    template: templates/accuracy.json
    title: Test accuracy, with 95% intervals by group (line) and Wilson's (band)
    x: accuracy
    y: model
- plots/charts/recall.csv:
    template: templates/recall.json
    title: Recall, with 95% intervals by group (line) and Wilson's (band)
    x: recall
    y: model
- plots/charts/confusion.csv:
    template: templates/confusion.json
    title: Confusion, as counts and shares of each row
    x: predicted
    y: actual
- plots/charts/roc.csv:
    template: templates/roc.json
    title: ROC, each class against the rest
    x: fpr
    y: tpr
    x_label: false positive rate
    y_label: true positive rate
- plots/charts/learning.csv:
    template: templates/learning.json
    title: Learning curves
    x: epoch
    y: loss
- plots/charts/cost.csv:
    template: templates/cost.json
    title: Accuracy against cost
    x: gflops
    y: accuracy
    x_label: GFLOPs an image
- plots/charts/reliability.csv:
    template: templates/reliability.json
    title: Reliability, before and after temperature scaling
    x: confidence
    y: accuracy
- plots/panels
