"""Learning from whole scans, on toy heads whose lesion lies in three of twelve slices."""

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from toys import CPU, SETS, TEST, same_weights, toy_run, toy_scans

from tumorbench.errors import UserError
from tumorbench.models.checkpoint import Checkpoint
from tumorbench.models.pooling import deciding_run, pool
from tumorbench.training.batches import Batches
from tumorbench.training.calibration import fit_scan_rule
from tumorbench.training.examples import NO_CLASS, list_examples
from tumorbench.training.loop import fit

HEALTHY = 2


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    return {masks: toy_scans(tmp_path_factory.mktemp("scans") / "store", masks) for masks in (False, True)}


def test_without_masks_no_slice_has_a_label_of_its_own(stores):
    examples = list_examples(stores[False], SETS.train, HEALTHY)
    assert examples.rows.tolist() == SETS.train.tolist() and set(examples.lengths) == {12}
    run = toy_run("resnet")
    settings = fit(run.changed(max_steps=1, epochs=1), stores[False], SETS, 0, CPU).model.settings
    for drawn, batch in Batches(stores[False], SETS, run, settings, CPU).epoch(32):
        owners = np.split(drawn.slices // 12, np.cumsum(batch.bags)[:-1])
        assert all(len(bag) > 1 and len(set(bag)) == 1 and bag[0] in SETS.train for bag in owners)


@pytest.mark.parametrize(("healthy", "clear"), [(HEALTHY, HEALTHY), (None, NO_CLASS)])
def test_with_masks_a_patients_clear_slices_are_tumour_free_examples(stores, healthy, clear):
    store = stores[True]
    examples = list_examples(store, np.array([0, 1]), healthy)
    lesion = store.mask_bits[:24].any((1, 2))
    assert lesion.sum() == 6 and examples.known.all() and examples.starts.tolist() == list(range(24))
    assert examples.labels.tolist() == np.where(lesion, np.repeat([0, 1], 12), clear).tolist()


def test_a_healthy_scan_with_a_mask_is_refused(stores):
    with pytest.raises(UserError, match="not the brain"):
        list_examples(stores[True], SETS.train, healthy=0)


@pytest.mark.parametrize("masks", [False, True])
def test_unseen_scans_are_answered_from_their_lesions_slices(stores, toy_scan_models, masks):
    checkpoint = Checkpoint.load(toy_scan_models[masks], CPU)
    answers = checkpoint.answer(stores[masks], TEST)
    assert (answers.images.calibrated.argmax(1) == stores[masks].labels[TEST]).mean() >= 17 / 18
    tumours = stores[masks].labels[TEST] != HEALTHY
    assert stores[True].areas[answers.deciding[tumours]].all()
    assert checkpoint.card.doubt_about_scans() == (None, None)


def test_training_on_bags_resumes_to_the_same_weights(stores, tmp_path):
    def stop(record):
        raise KeyboardInterrupt

    run = toy_run("resnet", max_steps=8)
    with pytest.raises(KeyboardInterrupt):
        fit(run, stores[False], SETS, 0, CPU, tmp_path / "fit.pt", stop)
    resumed = fit(run, stores[False], SETS, 0, CPU, tmp_path / "fit.pt")
    assert same_weights(resumed.model, fit(run, stores[False], SETS, 0, CPU).model)


@pytest.mark.parametrize("count", [25, 100, 400])
def test_a_lesion_persists_and_scattered_alarms_do_not(count):
    def tumour(slices):
        logits = torch.tensor([-4.0, 0.0]).repeat(count, 1)
        logits[slices, 0] = 4
        return logits

    lasting = range(count // 5, count // 5 + count // 8)
    assert pool(tumour(lasting), healthy=1)[0] > 3 and set(deciding_run(tumour(lasting), 1)) <= set(lasting)
    assert pool(tumour(range(0, count, 4)), healthy=1)[0] < 0


def test_the_offset_follows_the_validation_scans():
    labels = np.arange(200) % 2
    leads = np.where(labels, 1.0, 5.0) + np.random.default_rng(0).normal(0, 1, 200)  # healthy is class 1
    logits = torch.tensor(np.column_stack([leads, 0 * leads])).log_softmax(1).numpy()
    rule = fit_scan_rule(logits, labels, healthy=1)
    assert rule.offset == pytest.approx(3, abs=0.3)
    assert rule.detection_auroc == pytest.approx(roc_auc_score(labels, -leads))
