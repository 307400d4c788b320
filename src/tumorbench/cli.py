"""The `tumorbench` command. Each subcommand imports what it needs, so that `--help` is instant."""

import filecmp
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tumorbench import __version__, outputs, paths
from tumorbench.errors import UserError, reported, warn
from tumorbench.process import tune_process

app = typer.Typer(
    help="Audit brain-MRI datasets and use tumour classifiers. Research software, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
Model = Annotated[str, Argument(help="A checkpoint folder, or a model's name in this study.")]
Series = Annotated[
    list[str] | None, Option(help="Part of the name of the series to take. Repeat it to give others to try.")
]
TrustCode = Annotated[
    bool, Option("--trust-code", help="Run the code in the checkpoint of another study's custom network.")
]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"tumorbench {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def _checkpoint(model: str) -> Path:
    """A folder as it is. A name means that model's checkpoint for the study's first seed."""
    from tumorbench.settings.params import Schedule, read_params

    def is_trained(folder: Path) -> bool:
        return (folder / "card.json").exists() or any(folder.glob("fold-*"))

    if is_trained(Path(model)):
        return Path(model)
    if not (study := paths.enclosing_study()):
        raise UserError(
            f"{model} is not a checkpoint folder (one with a card.json), and this is not a study."
        )
    params = read_params(study / paths.PARAMS, Schedule)
    # Checkpoints of models and seeds that were dropped stay on disk, and may be from other data.
    current = [
        study / paths.made(name, paths.training(name, seed))
        for name in params.models
        for seed in params.seeds
    ]
    ready = {folder.name: folder for folder in current if is_trained(folder)}
    if not (folder := ready.get(f"{model}-{params.seeds[0]}") or ready.get(model)):
        raise UserError(
            f"{model} is not a checkpoint folder or a trained model of this study. "
            f"Trained here: {', '.join(sorted(ready)) or 'none'}."
        )
    _warn_of_other_code(study)
    return folder


def _warn_of_other_code(study: Path) -> None:
    """A study trains with its own copy of the library, while this command runs the installed one."""
    theirs, ours = study / "src" / "tumorbench", Path(__file__).parent
    used = [file for part in ("formats", "models", "store") for file in (theirs / part).rglob("*.py")]
    _, changed, missing = filecmp.cmpfiles(
        theirs, ours, [file.relative_to(theirs) for file in used], shallow=False
    )
    warn(
        f"Answers may differ from the study's. To use its code, set PYTHONPATH={theirs.parent}. "
        "These files are not as installed",
        [str(name) for name in changed + missing],
    )


@app.command()
def audit(
    data: Annotated[str, Argument(help="A dataset's name, a folder, a zip or a manifest.")],
    reference: Annotated[str, Option(help="Data with patient ids and masks to inherit, or none.")] = "auto",
    against: Annotated[str, Option(help="Count the images that overlap with this data.")] = "none",
    layout: Annotated[str, Option(help="What each folder level is, such as patient/class.")] = "auto",
    series: Series = None,
    separate_ids: Annotated[
        bool, Option("--separate-ids", help="An id in --against is not the same person as here.")
    ] = False,
    out: Annotated[Path, Option(help="The folder for audit.json and images.csv.")] = Path("audit"),
) -> None:
    """Find copies, neighbouring slices and shared patients, by their pixels."""
    import numpy as np

    from tumorbench.audit import run
    from tumorbench.datasets.reading import Reading, shared_patients
    from tumorbench.sources.catalog import NAMES, locate, locate_second, source_of

    inputs = [Path(text).expanduser() for text in (data, reference, against)]
    outputs.check_folder(out, "--out", inputs, replaces_own=True)
    if reference == "auto":
        reference = source_of(data).reference if data in NAMES else "none"
    series = series or []
    dataset = locate(data, layout, series)
    other = locate_second(against, layout, series)
    known = locate_second(reference, layout, series)
    print(f"{data}\n{Reading.of(dataset)}")
    if other:
        print(f"{against}\n{Reading.of(other)}")
    result = run.audit(dataset, known)
    if other:
        ours, theirs = run.overlap(dataset, other, known, shared_ids=not separate_ids)
        result.images["overlap"] = np.isin(ours, theirs)
        result.summary = result.summary.model_copy(update={"overlap": int(result.images["overlap"].sum())})
    outputs.keep_out_of_git(out)
    result.save(out)
    outputs.seal(out)

    found = result.summary
    print(f"{found.images:,} images in {found.groups:,} groups; the largest has {found.largest_group:,}.")
    if known:
        print(f"{found.matched_to_reference:,} are copies of reference images.")
    if found.test_images:
        print(f"{found.test_leaked:,} of {found.test_images:,} test images are tied to a training image.")
    print(f"{found.label_conflicts:,} sets of copies have conflicting labels.")
    if other:
        print(f"{found.overlap:,} images overlap with {against}.")
        if not separate_ids and (shared := shared_patients(dataset, other)):
            print(f"{shared:,} patient ids are in both. If they are different people, pass --separate-ids.")
    shares = ", ".join(
        f"{name or 'unlabelled'} {share:.0%}" for name, share in found.patient_known_share.items()
    )
    print(
        f"Patient known: {shares}. Where it is not, a leak can go unnoticed.\nDetails: {out / 'audit.json'}"
    )


@app.command()
def predict(
    model: Model,
    files: Annotated[
        list[Path], Argument(metavar="PATHS...", help="Pictures, volumes, folders, zips or manifests.")
    ],
    slices: Annotated[bool, Option("--slices", help="A row for each slice of a scan.")] = False,
    series: Series = None,
    maps: Annotated[Path | None, Option(help="Write heat-map overlays into this new folder.")] = None,
    method: Annotated[str, Option(help="The kind of map; auto was chosen on validation.")] = "auto",
    masks: Annotated[Path | None, Option(help="Write the lesion's outlines into this new folder.")] = None,
    demo: Annotated[bool, Option("--demo", help="Allow a model that was trained on phantoms.")] = False,
    device: Annotated[str, Option(help="auto, cpu, cuda or mps.")] = "auto",
    trust_code: TrustCode = False,
) -> None:
    """Print a CSV row for each picture, series or volume. Exits with 1 if any file could not be read."""
    folder = _checkpoint(model)
    written = {option: path for option, path in (("--maps", maps), ("--masks", masks)) if path}
    for option, path in written.items():
        outputs.check_folder(path, option, files)
    if method != "auto" and not maps:
        raise UserError("--method needs a folder for the maps: add --maps.")
    from tumorbench.predict import Predictor
    from tumorbench.predict.table import print_table

    predictor = Predictor(folder, device, demo, trust_code)
    if predictor.card.data.synthetic:
        print("A demonstration: this model was trained on synthetic phantoms.", file=sys.stderr)
    found = predictor.stream(files, method if maps else None, bool(masks), slices, series or [])
    for path in written.values():
        outputs.keep_out_of_git(path)
    raise typer.Exit(int(print_table(found, predictor.classes, maps, masks) > 0))


@app.command()
def export(
    model: Model,
    out: Annotated[Path, Argument(help="The ONNX file to write.")],
    trust_code: TrustCode = False,
) -> None:
    """Export a model to ONNX, with its preprocessing as a .py file, and check it against PyTorch."""
    folder = _checkpoint(model)
    outputs.check_file(out, ".onnx")
    outputs.check_file(script := out.with_suffix(".py"), ".py")
    from tumorbench.export import export as write

    print(f"ONNX Runtime and PyTorch differ by at most {write(folder, out, trust_code):.1e}.")
    print(f"Wrote {out}, and {script}, whose prepare(image) makes its input.")


@app.command()
def split(out: Annotated[Path, Argument(help="The CSV file to write.")]) -> None:
    """Write this study's split as a manifest: to train on elsewhere, or to pin it as `source`."""
    if not (study := paths.enclosing_study()):
        raise UserError("This is not a study. Run the command in one, after `dvc repro split`.")
    outputs.check_file(out, ".csv")
    from tumorbench.settings.params import read_params
    from tumorbench.settings.study import Study
    from tumorbench.split_table import SplitTable

    found, params = SplitTable(study), read_params(study / paths.PARAMS, Study)
    source, unpacked = study / Path(params.source).expanduser(), out.with_name(f"{out.stem}-images")
    if source.is_dir() and out.resolve().is_relative_to(source.resolve()):
        raise UserError(
            f"{out} lies inside {params.source}, where it would be read as data. Name another place."
        )
    if found.locations.in_zip and unpacked.exists():
        raise UserError(
            f"{unpacked} exists already, and the zipped images would go there. Name another file."
        )
    table = found.write(out, unpacked)
    print(f"Wrote {out}: {len(table):,} images, with {', '.join(table.columns)}.")
    if found.locations.in_zip:
        print(f"The images lay in a zip, and are now also in {unpacked}.")
    if found.split.uncorrected:
        print("To train as this study does, apply its correction column: a new label, or exclude.")
    if fault := found.fault_as_source(out, params.series):
        print(f"It cannot serve as `source`: {fault}")


@app.command()
def init(folder: Annotated[Path, Argument(help="A new or empty folder.")]) -> None:
    """Make a new study: a Git and DVC project in which `dvc repro` runs."""
    from tumorbench import scaffold

    if not scaffold.init(folder):
        print("Git could not make the first commit, which `dvc exp run` needs. Run `git commit` there.")
    print(f"Made a study in {folder}. With this environment active, run `dvc repro` there.")


def main() -> None:
    tune_process()
    with reported():
        app()
