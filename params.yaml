# Change a value here, or with `dvc exp run -S name=value`. The manual's settings.md explains each one.
dataset: phantom  # phantom, kaggle, mendeley, figshare, brisc, lgg or own
source: none  # a local folder, zip or manifest, in place of the download
title: auto  # of own data, for the report and the paper
credit: auto  # who supplied own data
layout: auto  # what each folder level of own data is, such as patient/class or class/any/patient
series: auto  # which to take where a patient has several, by part of its description or file name
reference: auto  # where patient ids and masks are looked up: figshare, a local path or none
external: none  # a second dataset to test on: a name, such as lgg, or a local path
external_ids: shared  # or separate, if it only happens to number its patients alike
healthy_class: notumor  # or none
subgroups: []  # columns of the manifest to score by, such as [sex, age, scanner]
corrections: none  # a table of cases to relabel or exclude, as the review page saves it
split: auto  # grouped, published or paper; auto is grouped, except under the paper recipe
split_seed: 42
folds: 1  # more than 1 is grouped cross-validation
validation: auto  # its share of what is not tested; auto is 0.125, or 0.2 under the published split
recipe: auto  # demo, fast, full or paper; auto is demo for phantoms, else fast
panels: auto  # whether scans appear in the report; auto is no for own data
model: all  # or one name from `models`
models:  # also resnet, lesion, lesion_lite, dino, cnn, vit_scratch, notumor, ensemble, any timm tag, or a file in custom/
- vit
- deit
- swin
- beit
- eva02
- hybrid
seeds:  # one run for each
- 42
train:  # overrides for every model; auto keeps the recipe's value
  epochs: auto
  lr: auto
  batch_size: auto
  size: auto
  optimizer: auto
  weight_decay: auto
  patience: auto
  max_steps: auto
  amp: auto
  augment: auto
  start_scale: auto
  masks: auto
  paste: auto
  tta: auto
  focus: auto
  brightness: auto
arch:  # one model's own overrides, which win over `train`
  vit: {tag: auto, weights: auto, size: auto, depth: auto, epochs: auto, lr: auto}
  deit: {tag: auto, weights: auto, size: auto, depth: auto, epochs: auto, lr: auto}
  swin: {tag: auto, weights: auto, size: auto, epochs: auto, lr: auto}
  beit: {tag: auto, weights: auto, size: auto, depth: auto, epochs: auto, lr: auto}
  eva02: {tag: auto, weights: auto, size: auto, depth: auto, epochs: auto, lr: auto}
  resnet: {tag: auto, weights: auto, size: auto, epochs: auto, lr: auto}
  lesion: {tag: auto, weights: auto, size: auto, depth: auto, epochs: auto, lr: auto}
  lesion_lite: {tag: auto, weights: auto, size: auto, depth: auto, epochs: auto, lr: auto}
  dino: {tag: auto, weights: auto, size: auto, depth: auto, epochs: auto, lr: auto}
  hybrid: {size: auto, width: auto, dropout: auto, epochs: auto, lr: auto}
  cnn: {size: auto, epochs: auto, lr: auto}
  vit_scratch: {size: auto, epochs: auto, lr: auto}
tune:  # an Optuna search before training
  enabled: false
  trials: 20
  epochs: 5
  seed: 42
compute:  # changing these retrains nothing
  device: auto  # cpu, cuda or mps
  threads: auto
  ray: none  # local, or a cluster's address
