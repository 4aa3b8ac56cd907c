"""Choosing an export's format and files."""

from contextlib import suppress
from pathlib import Path

from coocdb.disk import disk_errors
from coocdb.errors import UsageError
from coocdb.interchange import bigartm
from coocdb.interchange.selection import ExportReport, Selection
from coocdb.interchange.writers import MatrixWriter
from coocdb.output_file import output_files
from coocdb.query.measures import measure_of

FORMATS = ("bigartm", "glove", "npz", "mtx", "tsv", "parquet", "vw")
_WITH_VOCABULARY = ("glove", "npz", "mtx")
_NEVER_NEGATIVE = ("count", "ppmi", "conditional", "g2")


def export(
    selection: Selection,
    out: Path,
    format: str | None,
    measure: str,
    counts: str,
    shift: float,
    smoothing: float,
    modality: str | None,
    min_df: int | None,
    overwrite: bool,
) -> ExportReport:
    format = (format or out.suffix[1:]).lower()
    if format not in FORMATS:
        raise UsageError(f"There is no export format {format!r}. Give --format, one of: {', '.join(FORMATS)}.")
    if out.suffix in (".gz", ".bz2", ".xz", ".zip", ".zst"):
        raise UsageError(f"Exports are not compressed. Leave out {out.suffix}, and compress the file afterwards.")
    if out.resolve().is_relative_to(selection.generation.catalog.folder.path.resolve()):
        raise UsageError(f"{out} is inside the store. Choose a path outside it.")
    view = selection.generation.view(modality)
    if not any(one.ordered for one in (selection.views() if format == "bigartm" and not modality else [view])):
        raise UsageError(f"Modality {view.name!r} has no text in order, so it has no pairs to export.")
    report = selection.report
    if format == "bigartm":
        if (measure, counts) != ("count", "tf"):
            raise UsageError(
                "BigARTM's files hold counts and PPMI, each by tf and df. Leave out --measure and --counts."
            )
        paths, is_new = [out / name for name in bigartm.FILES], not out.exists()
        try:
            with disk_errors(out):
                out.mkdir(exist_ok=True)
            with output_files(paths, overwrite) as files:
                bigartm.write_bigartm(selection, files, modality, shift, smoothing, min_df)
        except BaseException:
            if is_new:
                with suppress(OSError):
                    out.rmdir()
            raise
    else:
        chosen = measure_of(measure, counts, shift, smoothing)
        if min_df is not None:
            raise UsageError("--min-df is for BigARTM's files. Here, give --counts df and --min-count.")
        if format in ("glove", "vw") and chosen.name not in _NEVER_NEGATIVE:
            raise UsageError(f"{format} takes no negative values. Choose from: {', '.join(_NEVER_NEGATIVE)}.")
        paths = [out, out.with_name(f"{out.name}.vocab.txt")] if format in _WITH_VOCABULARY else [out]
        with output_files(paths, overwrite) as files:
            writer = MatrixWriter(selection, view, chosen, selection.matrix(view, chosen))
            report.cells = getattr(writer, f"write_{format}")(*files)
    report.files = list(map(str, paths))
    return report
