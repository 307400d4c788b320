"""What each level of a dataset's folders is: a class, a patient, or neither. docs/data.md gives the rules."""

import re
from collections.abc import Callable

import pandas as pd

from tumorbench.datasets.names import is_usual_class, normalise_split
from tumorbench.errors import UserError
from tumorbench.spelling import spelling_key

CLASS, PATIENT, ANY = "class", "patient", "any"
MOST_CLASSES, MOST_NUMBERED_CLASSES = 20, 6  # more folders than this may as well be patients
# A folder name's first word, where it tells a plane or a sequence.
VIEW = re.compile(
    r"ax|axial|tra|transverse|cor|coronal|sag|sagittal|t[12](w|c|ce|gd|wi)?|flair|dwi|adc|swi|mprage"
)
# A whole name that tells a series, a visit, a site or a kind of file.
CONTAINER = re.compile(
    r"(series|ser|se|study|st|ses|session|visit|site|cent(er|re)|scanner|batch|fold|part)\d+|"
    r"images?|imgs?|scans?|slices?|dicoms?|png|jpe?g|mri|anat|raw|data|original|augmented|baseline|followup"
)


class UnclearLayout(UserError):
    def __init__(self, cause: str, readings: dict[str, str]) -> None:
        lines = [f"  dvc exp run -S layout={layout}    # {meaning}" for layout, meaning in readings.items()]
        hint = "The audit command takes it as --layout. A manifest can describe any other arrangement."
        super().__init__("\n".join([f"{cause} Say what each level of folders is:", *lines, hint]))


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


def parse_layout(layout: str) -> list[str]:
    """Split folders are recognised by their names, so that word is allowed and changes nothing."""
    kinds = [kind for kind in layout.lower().strip("/").split("/") if kind != "split"]
    if not set(kinds) <= {CLASS, PATIENT, ANY} or max(kinds.count(CLASS), kinds.count(PATIENT)) > 1:
        raise UserError(
            f"layout={layout} cannot be read. Name each level of folders, from the top: class and patient "
            "once at most, and any for the others, as in patient/class or class/any/patient."
        )
    return kinds


def guess_layout(folders: pd.DataFrame, header_ids: list[str]) -> list[str]:
    """The kind of each level, if the names leave no doubt."""
    kinds: list[str] = []
    for level in folders:
        names = folders[level]
        if names.nunique() == 1 or (not any(map(is_usual_class, set(names))) and _most(names, _is_neither)):
            kinds.append(ANY)
        elif CLASS in kinds:
            kinds.append(ANY if PATIENT in kinds else _below_classes(folders, kinds, header_ids))
        else:
            kinds.append(_before_classes(folders, kinds, header_ids))
    return kinds


def _before_classes(folders: pd.DataFrame, above: list[str], header_ids: list[str]) -> str:
    names = folders[len(above)]
    distinct = set(names) - {""}
    if any(map(is_usual_class, distinct)) or _most(names, _is_numbered_class):
        return CLASS
    lower = [
        level for level in folders if level > len(above) and any(map(is_usual_class, set(folders[level])))
    ]
    to_class = [ANY] * (lower[0] - len(above) - 1) + [CLASS] if lower else []
    if PATIENT in above:
        if lower or _most(names, _has_digit):  # such as a date
            return ANY
        raise _unclear(names, above, {CLASS: "they are classes", ANY: "they are not"})
    if _most(names, _looks_like_id) or _one_header_each(names, header_ids):
        return PATIENT
    if lower:
        below = "/".join(to_class)
        raise _unclear(
            names, above, {f"{PATIENT}/{below}": "they are patients", f"{ANY}/{below}": "they are not"}
        )
    if len(distinct) <= (MOST_NUMBERED_CLASSES if _most(names, _has_digit) else MOST_CLASSES):
        return CLASS
    raise _unclear(names, above, {CLASS: "they are classes", PATIENT: "they are patients"})


def _below_classes(folders: pd.DataFrame, above: list[str], header_ids: list[str]) -> str:
    names, classes = folders[len(above)], folders[above.index(CLASS)]
    if _most(names, _is_numbered_class):
        return ANY
    # Years, batches and hospitals come back in every class. A patient seldom does.
    shared = (classes[names != ""].groupby(names).nunique() > 1).mean() >= 0.5
    numbered = _most(names, _is_numbered_patient) or (_most(names, _has_digit) and not shared)
    if numbered or _one_header_each(names, header_ids):
        return PATIENT
    raise _unclear(names, above, {PATIENT: "they are patients", ANY: "they are not"})


def _unclear(names: pd.Series, above: list[str], readings: dict[str, str]) -> UnclearLayout:
    distinct = sorted(set(names) - {""})
    shown = ", ".join(distinct[:4]) + (f" and {len(distinct) - 4:,} more" if len(distinct) > 4 else "")
    layouts = {"/".join([*above, rest]): meaning for rest, meaning in readings.items()}
    return UnclearLayout(f"The folders {shown} can be read in more than one way.", layouts)


def _most(names: pd.Series, test: Callable[[str], object]) -> bool:
    """Whether it holds for more than half of the different names."""
    distinct = set(names) - {""}
    return sum(bool(test(name)) for name in distinct) > len(distinct) / 2


def _is_neither(name: str) -> bool:
    first_word = re.split(r"[\W_]+", name.casefold())[0]
    return bool(CONTAINER.fullmatch(spelling_key(name)) or VIEW.fullmatch(first_word))


def _is_numbered_class(name: str) -> bool:
    return bool(re.fullmatch(r"(class|grade|who|whograde|type|label|stage)\d+", spelling_key(name)))


def _is_numbered_patient(name: str) -> bool:
    return bool(re.match(r"(patient|pat|pt|p|subject|sub|case|id|mrn)\d", spelling_key(name)))


def _has_digit(name: str) -> bool:
    return any(letter.isdigit() for letter in name)


def _looks_like_id(name: str) -> bool:
    return _is_numbered_patient(name) or bool(re.search(r"\d{3}", name))


def _one_header_each(names: pd.Series, header_ids: list[str]) -> bool:
    """Whether each of three or more folders has the DICOM files of one patient, and no two the same."""
    pairs = set(zip(names, header_ids, strict=True))
    return all(header_ids) and len(pairs) == names.nunique() == len(set(header_ids)) >= 3
