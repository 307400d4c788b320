"""What a reader must know before trusting the scores. The report's summary and the terminal both say it."""

from tumorbench.report.findings import Findings
from tumorbench.report.numbers import listing, percent
from tumorbench.report.results import Results

FILES_AHEAD = 0.05  # of guessing, before a file's properties count as giving its class away
FEW_GROUPS = 30


def list_warnings(study: Results, findings: Findings) -> list[str]:
    models, warnings = findings.by_model, []
    if findings.test_leaked:
        warnings.append(
            f"{percent(findings.leaked_share)} of the test images are leaked, which rewards memorising."
        )
    commonest = max(census.test_images for census in findings.classes.values()) / findings.test_images
    learners = {name: model for name, model in models.items() if study.models[name].run.family != "notumor"}
    if guessing := [name for name, model in learners.items() if (model.test.accuracy.low or 0) <= commonest]:
        warnings.append(
            f"Not clearly better than always giving the commonest class, which scores {percent(commonest)}: "
            f"{listing(guessing)}. There may be too few patients, or too few epochs."
        )
    if failing := [name for name, model in learners.items() if model.erasure and not model.erasure.passed]:
        warnings.append(
            f"Failing the shortcut check, so the answers may not come from the tumour: {listing(failing)}."
        )
    if astray := [
        name
        for name, model in models.items()
        if model.explanation and model.explanation.beats_controls is False
    ]:
        warnings.append(f"Heat maps that do not clearly beat a control without a model: {listing(astray)}.")
    accuracy, majority = (study.audit.summary.shortcut[key] for key in ("accuracy", "majority"))
    if accuracy is not None and majority is not None and accuracy > majority + FILES_AHEAD:
        warnings.append(
            f"A file's size, format and colour mode alone give its class {percent(accuracy)} of the time, "
            f"against {percent(majority)} for the best blind guess. A model may be recognising where an "
            "image came from."
        )
    if findings.patient_known_share < 1:
        warnings.append(
            f"The patient is known for only {percent(findings.patient_known_share)} of the images, so leaks "
            "among the rest can go unseen."
        )
    if elsewhere := [name for name, model in models.items() if model.made_elsewhere]:
        warnings.append(
            f"The predictions of {listing(elsewhere)} were made elsewhere. We cannot vouch for what "
            f"{'they were' if len(elsewhere) > 1 else 'it was'} trained on, or that this split was kept to."
        )
    if findings.test_groups < FEW_GROUPS:
        warnings.append(f"Only {findings.test_groups} groups are tested, so the intervals are rough.")
    if study.split.uncorrected:
        warnings.append("Cases were corrected after the split, which can flatter a model. Quote both scores.")
    scratch = [name for name, model in models.items() if model.from_scratch]
    if scratch and any(results.run.settings.get("pretrained") for results in study.models.values()):
        warnings.append(f"Trained from scratch, unlike the pretrained models: {listing(scratch)}.")
    if study.recipe == "paper":
        warnings.append(
            "The two papers' protocols differ in input size, optimiser, augmentation and schedule, so a "
            "gap between their models is not down to the architecture alone."
        )
        if "hybrid" in models:
            warnings.append("The hybrid's validation figures come from the run before its final fit.")
    return warnings + study.split.summary.caveats
