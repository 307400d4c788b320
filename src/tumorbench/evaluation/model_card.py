"""The page that goes wherever a checkpoint goes: its data, scores and known failures."""

import re
from collections import Counter
from typing import Any

import pandas as pd

from tumorbench.evaluation.leaks import mark_leaks
from tumorbench.evaluation.metrics import is_correct, measure, probabilities
from tumorbench.models.checkpoint import Card

PRIOR = "- Its evidence favours bright tissue, which suits enhancing tumours. It may overlook dark lesions."


def _plain(text: str) -> str:
    """A user's text, with nothing left that Markdown would act on."""
    return re.sub(r"([\\`*_\[\]<>|#&!~])", r"\\\1", " ".join(text.split()))


def _estimate(figures: dict[str, Any], name: str) -> str:
    if figures[name] is None:
        return "undefined"
    return f"{figures[name]:.1%} ({figures[f'{name}_low']:.1%} to {figures[f'{name}_high']:.1%})"


def _failures(test: pd.DataFrame, figures: dict[str, Any], classes: list[str]) -> list[str]:
    wrong = test[~is_correct(test)]
    pairs = Counter(zip(wrong["label"], probabilities(wrong).argmax(1), strict=True))
    lines = [
        f"- {count} of {(test['label'] == actual).sum()} {classes[actual]} were called {classes[called]}."
        for (actual, called), count in pairs.most_common(4)
    ]
    if figures["missed_tumours"]:
        lines.append(f"- In all, {figures['missed_tumours']} tumour images were called tumour-free.")
    return [
        *lines,
        "- It sees one 2-D slice and knows only these classes: any other disease is forced into one of them.",
        "- Other scanners, sequences and populations are untested. The public tumour images are mostly "
        "contrast-enhanced T1.",
        "- The `unfamiliar` mark catches pictures unlike the training data. It does not catch every CT or "
        "other body part, and its absence does not make a prediction right.",
    ]


def model_card(
    cards: list[Card], scores: pd.DataFrame, split: pd.DataFrame, about_split: dict[str, Any]
) -> tuple[str, str]:
    """The card as Markdown, and its headline. `cards` has one entry for each fold."""
    card, test = cards[0], scores[scores["role"] == "test"]
    run, data, classes = card.run, card.data, [_plain(name) for name in card.classes]
    figures = measure(test, card.classes, run.healthy_class)
    leaked = mark_leaks(split)["leaked"].iloc[test["row"]]
    headline = (
        f"test accuracy {_estimate(figures, 'accuracy')} on {len(test):,} "
        f"{'synthetic ' * data['synthetic']}images, {leaked.mean():.0%} of them found leaked"
    )
    start = "random weights"
    if run.arch.pretrained:
        start = f"a local file (SHA-256 {run.weights_sha256})" if run.arch.weights else "pretrained weights"
    rows = [("Accuracy", _estimate(figures, "accuracy"))]
    rows += [
        (f"Recall, {shown}", _estimate(figures["classes"][name], "recall"))
        for name, shown in zip(card.classes, classes, strict=True)
    ]
    if figures["missed_tumours"] is not None:
        rows += [
            (f"{name.title()}, tumour against none", _estimate(figures, name))
            for name in ("sensitivity", "specificity")
        ]
    rest = figures["accuracy_unreferred"]
    rows.append(("Referred as unfamiliar or too close to call", f"{figures['referred_share']:.1%}"))
    rows.append(("Accuracy on the rest", "undefined" if rest is None else f"{rest:.1%}"))
    lines = [
        f"# {run.model}, seed {card.seed}",
        "",
        "**For research use only. This is not a medical device.**",
        *(["", "**Trained on synthetic phantoms: of no use on real scans.**"] * data["synthetic"]),
        "",
        f"- Classes: {', '.join(classes)}",
        f"- Data: {data['title']}. {data['credit']}. Licence: {data['licence']}.",
        f"- Split: {about_split['kind']}, {len(cards)} fold(s), fingerprint {about_split['fingerprint']}. "
        f"The patient is known for {split['patient_known'].mean():.0%} of the images; leaks among the rest "
        "can go unnoticed.",
        f"- Model: `{run.arch.tag or run.arch.family}`, depth {run.arch.depth or 'uncut'}, "
        f"{run.arch.size} px, {'narrowed, ' * bool(run.arch.options)}from {start}, "
        f"under the `{run.recipe}` recipe.",
        f"- Tumour masks in training: {'used' if card.used_masks else 'not used'}.",
        *[PRIOR] * bool(run.arch.brightness),
        "",
        "## Scores",
        "",
        f"Headline: {headline}. The 95% intervals respect groups of related images.",
        "",
        "| Figure | Value |",
        "|---|---|",
        *(f"| {name} | {value} |" for name, value in rows),
        "",
        "## Known failures",
        "",
        *_failures(test, figures, classes),
    ]
    return "\n".join(lines) + "\n", headline
