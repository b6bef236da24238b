"""The commands that use a saved model."""

import argparse
import sys
from collections import Counter
from pathlib import Path

from hpo.loading.models import load_model, model_folder
from hpo.store.files import replacing
from searchspaces.errors import UsageError

_OTHER_FORMATS = {".parquet", ".pq", ".gz", ".bz2", ".xz", ".zip", ".xlsx", ".json", ".arff", ".tsv", ".db"}
_MOST_REMARKS = 6


def predict(argv: list[str]) -> None:
    """Label a table's rows with a study's best model."""
    parser = _parser("predict", predict.__doc__, "the CSV file to write")
    parser.add_argument("file", type=_path, metavar="FILE", help="a table of raw rows, or a folder of them")
    parser.add_argument("--explain", action="store_true", help="add each row's decision path, or what each column adds")
    parser.add_argument("--encoding", metavar="NAME", help="the text encoding of FILE, such as cp1251")
    arguments = parser.parse_args(argv)
    file = arguments.file
    if not file.is_file() and not file.is_dir():
        raise UsageError(f"There is no file or folder {file}.")
    if arguments.out.suffix.lower() in _OTHER_FORMATS:
        raise UsageError(f"The predictions are plain CSV, which {arguments.out.name} does not suggest. End it in .csv.")
    folder = model_folder(arguments.folder)
    out = _destination(arguments.out, file, folder, *_own_files(arguments.folder))
    reading = {"encoding": arguments.encoding} if arguments.encoding else {}  # a plugin's model need not take it
    remarks: Counter[str] = Counter()
    tables = load_model(folder).tables(file, arguments.explain, remarks, **reading)
    import polars as pl

    from hpo.results.tables import csv_cell

    rows = 0
    with replacing(out) as draft, draft.open("wb") as sink:
        for number, table in enumerate(tables):
            texts = [column for column in table if column.dtype == pl.String]
            safe = (text.replace({word: csv_cell(word) for word in text.unique()}) for text in texts)
            table.with_columns(safe).write_csv(sink, include_header=not number)
            rows += table.height
    print(f"Wrote {rows:,} rows to {arguments.out}, with the model in {folder}.")
    if counted := [f"{count:,} {kind}" for kind, count in (+remarks).most_common()]:
        more = f", and {len(counted) - _MOST_REMARKS} more like these" if len(counted) > _MOST_REMARKS else ""
        line = f"hpo: note: {', '.join(counted[:_MOST_REMARKS])}{more}."
        print("".join(filter(str.isprintable, line)), file=sys.stderr)


def onnx(argv: list[str]) -> None:
    """Export a study's best model to ONNX."""
    arguments = _parser("onnx", onnx.__doc__, "the ONNX file to write").parse_args(argv)
    folder = model_folder(arguments.folder)
    out = _destination(arguments.out, folder, *_own_files(arguments.folder))
    model = load_model(folder)
    with replacing(out) as draft:
        model.to_onnx(draft)
    print(f"Wrote {arguments.out}, from the model in {folder}.")


def _parser(name: str, description: str | None, out: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"hpo {name}", description=description)
    parser.add_argument("folder", type=_path, metavar="DIR", help="a study's folder, or one model's")
    parser.add_argument("--out", type=_path, required=True, metavar="FILE", help=out)
    return parser


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _own_files(study: Path) -> list[Path]:
    from hpo.store.database import NAME, PUBLISHED

    return [study / name for name in (NAME, *PUBLISHED)]


def _destination(out: Path, *sources: Path) -> Path:
    """Return `out` as a full path. Refuse one that is among the `sources`, or is a file in one of them."""
    if out.exists():
        if not out.is_file():
            raise UsageError(f"--out {out} is not a plain file. Give a file's name.")
        files = [file for source in sources for file in (source.iterdir() if source.is_dir() else [source])]
        if any(file.exists() and out.samefile(file) for file in files):
            raise UsageError(f"--out {out} would overwrite an input, or a file of the study. Give another name.")
    return out.resolve()
