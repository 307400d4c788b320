# `plan` writes down each stage's settings, code, library versions and input files in artifacts/plan, and
# `select` each model's in artifacts/selected. So a stage reruns exactly when something that it uses has changed.
stages:
  plan:
    desc: Check the settings, and see what has changed
    cmd: python -m stages.plan
    always_changed: true  # DVC cannot see installed libraries, or files behind a link
    params:
    - params.yaml:
    outs:
    - artifacts/plan: {cache: false}

  select:
    desc: Resolve each model's settings, and try it
    cmd: python -m stages.select
    deps: [artifacts/plan/select.json]
    outs:
    - artifacts/selected: {cache: false}
    - artifacts/checked: {cache: false}  # no data is downloaded before this exists

  fetch:
    desc: Download, generate or read the dataset
    cmd: python -m stages.fetch
    deps: [artifacts/plan/fetch.json, artifacts/checked, data]
    outs: [artifacts/data]

  audit:
    desc: Find copies and patients, and inherit masks
    cmd: python -m stages.audit
    deps: [artifacts/plan/audit.json, artifacts/data/dataset.zip, artifacts/data/about.json, artifacts/data/locations.json]
    outs: [artifacts/audit]

  split:
    desc: Give each image its role, and read the corrections
    cmd: python -m stages.split
    deps: [artifacts/plan/split.json, artifacts/data/dataset.zip, artifacts/data/locations.json, artifacts/audit]
    outs: [artifacts/split, artifacts/corrections]

  preprocess:
    desc: Decode every image once
    cmd: python -m stages.preprocess
    deps: [artifacts/plan/preprocess.json, artifacts/data/dataset.zip, artifacts/data/about.json, artifacts/audit]
    outs: [artifacts/store]

  external:
    desc: Pack the external test set, if there is one
    cmd: python -m stages.external
    deps: [artifacts/plan/external.json, artifacts/data/dataset.zip, artifacts/split]
    outs: [artifacts/external]

  tune:
    foreach: ${models}
    do:
      desc: Search hyperparameters, if that is enabled
      cmd: python -m stages.tune ${item}
      deps:
      - artifacts/plan/tune.json
      - artifacts/selected/${item}.json
      - artifacts/store
      - artifacts/split
      - artifacts/corrections/seen.json
      outs:
      - artifacts/tune/${item}

  train:
    desc: Train and calibrate, without reading a test image
    matrix: {model: "${models}", seed: "${seeds}"}
    cmd: python -m stages.train ${item.model} ${item.seed}
    deps:
    - artifacts/plan/train.json
    - artifacts/selected/${item.model}.json
    - artifacts/tune/${item.model}
    - artifacts/store
    - artifacts/split
    - artifacts/corrections/seen.json
    outs:
    - artifacts/train/${item.model}-${item.seed}

  evaluate:
    desc: Score the held-out images, and write the model card
    matrix: {model: "${models}", seed: "${seeds}"}
    cmd: python -m stages.evaluate ${item.model} ${item.seed}
    deps:
    - artifacts/plan/evaluate.json
    - artifacts/selected/${item.model}.json
    - artifacts/train/${item.model}-${item.seed}
    - artifacts/store
    - artifacts/split
    - artifacts/corrections/all.json
    - artifacts/data/locations.json
    - artifacts/external
    outs:
    - artifacts/results/evaluate/${item.model}-${item.seed}
    - artifacts/train/${item.model}-${item.seed}.md

  profile:
    foreach: ${models}
    do:
      desc: Count parameters and operations, and time the model
      cmd: python -m stages.profile ${item} ${seeds[0]}
      deps:
      - artifacts/plan/profile.json
      - artifacts/selected/${item}.json
      - artifacts/train/${item}-${seeds[0]}
      - artifacts/split
      outs:
      - artifacts/results/profile/${item}.json
      - artifacts/timings/${item}.json

  explain:
    foreach: ${models}
    do:
      desc: Check the heat maps on the test images
      cmd: python -m stages.explain ${item} ${seeds[0]}
      deps:
      - artifacts/plan/explain.json
      - artifacts/selected/${item}.json
      - artifacts/train/${item}-${seeds[0]}
      - artifacts/store
      - artifacts/split
      - artifacts/corrections/all.json
      outs:
      - artifacts/results/explain/${item}

  ensemble:
    desc: Average the other models, if `ensemble` is selected
    cmd: python -m stages.ensemble
    deps: [artifacts/plan/ensemble.json, artifacts/train, artifacts/results, artifacts/store, artifacts/split, artifacts/corrections/all.json, artifacts/external]
    outs: [artifacts/ensemble]

  review:
    desc: List the tested cases, and write the page for going through them
    cmd: python -m stages.review
    deps:
    - artifacts/plan/review.json
    - artifacts/data/locations.json
    - artifacts/data/subgroups.json
    - artifacts/audit
    - artifacts/split
    - artifacts/corrections/all.json
    - artifacts/store
    - artifacts/results
    - artifacts/ensemble
    outs: [artifacts/review]

  compare:
    desc: Write the metrics, the charts, the report and the paper
    cmd: python -m stages.compare
    deps:
    - artifacts/plan/compare.json
    - templates
    - artifacts/data/reading.json
    - artifacts/data/subgroups.json
    - artifacts/audit
    - artifacts/split
    - artifacts/corrections/all.json
    - artifacts/store
    - artifacts/external
    - artifacts/tune
    - artifacts/results
    - artifacts/ensemble
    outs:
    - metrics: {cache: false}
    - plots/charts: {cache: false}
    - plots/figures
    - plots/panels
    - plots/report.html
    - paper: {cache: false, persist: true}  # the stage sets aside any file there that was edited

metrics:
- metrics/summary.json
- metrics/each

plots:
- plots/figures  # as SVG files, which need no network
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
