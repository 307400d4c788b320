"""What each level of a dataset's folders is: a class, a patient, or neither. docs/data.md gives the rules."""

import re
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from tumorbench.datasets.identity import VIEWS
from tumorbench.datasets.names import is_usual_class, normalise_split
from tumorbench.errors import UserError
from tumorbench.spelling import spelling_key, words_of

CLASS, PATIENT, ANY = "class", "patient", "any"
FEW = 4  # more folders than this, with names that we do not know, may as well be patients
CONTAINER = re.compile(
    r"(series|ser|se|study|st|ses|session|visit|site|cent(er|re)|scanner|batch|fold|part)\d+|\d+x\d+|"
    r"images?|imgs?|scans?|slices?|dicoms?|png|jpe?g|mri|anat|raw|data|original|augmented|baseline|followup"
)
NUMBERED_CLASS = re.compile(r"(class|grade|who|whograde|type|label|stage)\d+")
NUMBERED_PATIENT = re.compile(r"(patient|pat|pt|p|subject|sub|case|id|mrn)\d")
DATE = re.compile(r"(19|20)\d\d(\d{4})?(?!\d)|\d\d[-._]\d\d[-._](19|20)\d\d")


class UnclearLayout(UserError):
    def __init__(self, cause: str, readings: dict[str, str]) -> None:
        lines = [f"  dvc exp run -S layout={layout}    # {meaning}" for layout, meaning in readings.items()]
        hint = "The audit command takes it as --layout. A manifest can describe any other arrangement."
        super().__init__("\n".join([f"{cause} Say what each level of folders is:", *lines, hint]))


class Layout(NamedTuple):
    """The levels that hold the class and the patient, from 0."""

    label: int | None
    patient: int | None

    @classmethod
    def parse(cls, text: str) -> "Layout":
        """Split folders are recognised by their names, so that word is allowed and changes nothing."""
        kinds = [kind for kind in text.lower().strip("/").split("/") if kind != "split"]
        if not set(kinds) <= {CLASS, PATIENT, ANY} or max(kinds.count(CLASS), kinds.count(PATIENT)) > 1:
            raise UserError(
                f"layout={text} cannot be read. Name each level of folders, from the top: class and patient "
                "once at most, and any for the others, as in patient/class or class/any/patient."
            )
        return cls(*(kinds.index(kind) if kind in kinds else None for kind in (CLASS, PATIENT)))

    @property
    def depth(self) -> int:
        return max((level + 1 for level in self if level is not None), default=0)

    def __str__(self) -> str:
        kinds = {self.label: CLASS, self.patient: PATIENT}
        return "/".join(kinds.get(level, ANY) for level in range(max(self.depth, 1)))


def folders_of(names: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """A column for each level of folders, with "" where a path ends sooner, and each path's split."""
    rows, splits = [], []
    for name in names:
        folders, split = name.split("/")[:-1], ""
        for level, folder in enumerate(folders[:2]):
            if split := normalise_split(folder) or "":
                del folders[level]
                break
        rows.append(folders)
        splits.append(split)
    depth = max(map(len, rows))
    return pd.DataFrame([row + [""] * (depth - len(row)) for row in rows], range(len(rows))), splits


def guess_layout(folders: pd.DataFrame, header_ids: list[str]) -> Layout:
    """The one reading that the names allow. Where they allow several, the error lists them."""
    levels = [level for level in folders if folders[level].nunique() > 1 and not _is_neither(folders, level)]
    label = next((level for level in levels if _are_classes(folders[level])), None)
    others = [level for level in levels if level != label]
    patient = next((level for level in others if _are_surely_patients(folders[level], header_ids)), None)
    known = Layout(label, patient)
    unknown = [level for level in others if level != patient and not _most(folders[level], _is_date_or_grade)]

    if label is None:
        above = [level for level in unknown if patient is None or level < patient]
        if above and _may_be_classes(folders[above[0]]) and (patient is None or len(above) == 1):
            label = unknown.pop(0)
    if patient is None and unknown and _may_be_patients(folders, unknown[0], label):
        patient = unknown.pop(0)

    # With both found, the other levels cannot matter. Otherwise, any of them might be the missing one.
    dated = patient is None and any(_most(folders[level], DATE.match) for level in others if level != label)
    if (label is not None and patient is not None) or not (unknown or dated):
        return Layout(label, patient)
    raise _unclear(folders, levels, *known)


def is_never_a_patient(name: str) -> bool:
    """Whether it tells a plane, a sequence or a grade, and has nothing else that could be an id."""
    words = words_of(name)
    return all(map(VIEWS.fullmatch, words)) or bool(NUMBERED_CLASS.fullmatch(spelling_key(name)))


def _is_neither(folders: pd.DataFrame, level: int) -> bool:
    """Names of planes, series and the like. Many that never recur may still be one for each patient."""

    def is_container(name: str) -> bool:
        words = words_of(name)
        return bool(CONTAINER.fullmatch(spelling_key(name)) or VIEWS.fullmatch(words[0]))

    names = folders[level]
    if _most(names, _is_numbered_series):
        return True
    if any(map(is_usual_class, set(names))) or not _most(names, is_container):
        return False
    return not level or names.nunique() <= FEW or _recurs(names, folders[level - 1])


def _is_numbered_series(name: str) -> bool:
    """As a scanner's export names it: 101_COR_T2. A longer number may be a patient's."""
    number, *words = words_of(name)
    return bool(re.fullmatch(r"\d{1,4}", number)) and len(words) > 1 and any(map(VIEWS.fullmatch, words))


def _are_classes(names: pd.Series) -> bool:
    return any(map(is_usual_class, set(names))) or _most(
        names, lambda name: NUMBERED_CLASS.fullmatch(spelling_key(name))
    )


def _may_be_classes(names: pd.Series) -> bool:
    """A few words, or a few single digits."""
    return len(set(names) - {""}) <= FEW and not _most(names, re.compile(r".*\d\d").match)


def _are_surely_patients(names: pd.Series, header_ids: list[str]) -> bool:
    """They are numbered as patients, or each of three or more holds the DICOM files of one patient alone."""
    pairs = set(zip(names, header_ids, strict=True))
    one_each = all(header_ids) and len(pairs) == names.nunique() == len(set(header_ids)) >= 3
    return one_each or _most(names, lambda name: NUMBERED_PATIENT.match(spelling_key(name)))


def _may_be_patients(folders: pd.DataFrame, level: int, label: int | None) -> bool:
    """Hospitals and batches come back in every class. A patient seldom does."""
    names = folders[level]
    if label is None:
        return _most(names, re.compile(r"\D*\d{3}").search) and names.nunique() > FEW
    numbered = _most(
        names, re.compile(r"\d{3}|^\d+$").search if names.nunique() <= FEW else re.compile(r"\d").search
    )
    return numbered and not _recurs(names, folders[label])


def _is_date_or_grade(name: str) -> bool:
    return bool(DATE.match(name) or NUMBERED_CLASS.fullmatch(spelling_key(name)))


def _recurs(names: pd.Series, under: pd.Series) -> bool:
    return bool((under[names != ""].groupby(names).nunique() > 1).mean() >= 0.5)


def _most(names: pd.Series, test: Callable[[str], object]) -> bool:
    """Whether it holds for more than half of the different names."""
    distinct = set(names) - {""}
    return sum(bool(test(name)) for name in distinct) > len(distinct) / 2


def _unclear(
    folders: pd.DataFrame, levels: list[int], label: int | None, patient: int | None
) -> UnclearLayout:
    """Every reading that keeps what is known, with what it would give."""

    def shown(level: int | None, kind: str) -> str:
        if level is None:
            return f"no {kind}"
        names = sorted(set(folders[level]) - {""})
        return f"{len(names):,} {kind} ({', '.join(names[:3])}{', ...' if len(names) > 3 else ''})"

    labels = [label] if label is not None else [level for level in levels if level != patient]
    layouts = [
        Layout(one, other)
        for one in labels
        for other in ([patient] if patient is not None else [*levels, None])
        if one != other
    ]
    if label is None:
        layouts.append(Layout(None, levels[0] if patient is None else patient))
    readings = {
        str(one): f"{shown(one.label, 'classes')}; {shown(one.patient, 'patients')}" for one in layouts
    }
    return UnclearLayout("These folders can be read in more than one way.", readings)
