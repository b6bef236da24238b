"""Saved models: from a study's folder to its winner, and from a model's folder to the reader that it names."""

import json
from pathlib import Path
from typing import Any

from hpo.loading import plugins
from searchspaces.errors import UsageError

MANIFEST = "model.json"


def load_model(folder: str | Path) -> Any:
    """Load a saved model. None of the study's code is run.

    Args:
        folder: A study's folder, which stands for its best model by validation, or a folder inside its `models`.

    Returns:
        The model. For the built-in objectives it is a `Detector`, with `predict`, `predict_proba` and `explain`.

    Raises:
        UsageError: If the folder holds no finished model, or the model is damaged.

    Example:
        >>> import hpo, tempfile
        >>> from sklearn.datasets import load_digits
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     run = hpo.optimize("tree,data=digits", trials=1, out=folder)
        ...     model = hpo.load_model(folder)
        >>> model.predict(load_digits().data[:3]).shape
        (3,)
    """
    manifest = model_folder(Path(folder).expanduser()) / MANIFEST
    try:
        reader = str(json.loads(manifest.read_bytes())["reader"])
    except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise UsageError(f"{manifest} is damaged, or is not a model's ({error}). Copy its folder again.") from error
    return plugins.load(plugins.find("models", reader))(manifest.parent)


def model_folder(folder: Path) -> Path:
    """Return `folder` if it holds a model, and else the folder of the best model of the study in it."""
    if (folder / MANIFEST).is_file():
        return folder
    from hpo.results.run import winner
    from hpo.results.study import load_study
    from hpo.store.database import NAME
    from hpo.store.files import folder_name

    if not (folder / NAME).is_file():
        raise UsageError(f"There is no study or model in {folder}. Give a study's folder, or one inside its models/.")
    study = load_study(folder)
    names = [objective.name for objective in study.settings.objectives]
    winners = [run for name in names if (run := winner(run for run in study.runs if run.objective == name))]
    model_folders = [folder / "models" / folder_name(run.id) for run in winners]
    saved = [path for path in model_folders if (path / MANIFEST).is_file()]
    if len(names) > 1 and saved:
        raise UsageError(
            f"The study in {folder} has {len(names)} objectives. Give the folder of one's best model: "
            f"{', '.join(map(str, saved))}."
        )
    resume = f"Finish it with `hpo resume {folder}`"
    if not winners:
        fix = resume if study.unfinished else "Run it again with other settings"
        raise UsageError(f"The study in {folder} has no winner: no trial has succeeded within its limits. {fix}.")
    run = winners[0]
    path = model_folders[0]
    # A run that was given more budget keeps its earlier winner's files until it is over again.
    current = run.best and run.summary.tested == [run.best.number, run.best.best_step]
    if saved and current:
        return path
    if not run.reason or saved:
        others = f", or give a finished run's folder inside {path.parent}" if path.parent.is_dir() else ""
        raise UsageError(f"The best run in {folder} is unfinished, so its model is not saved yet. {resume}{others}.")
    if run.summary.test_error:
        raise UsageError(f"The best model in {folder} could not be saved: {run.summary.test_error.splitlines()[-1]}")
    if path.is_dir():
        raise UsageError(f"{run.objective} saved its own files in {path}, with no {MANIFEST}. Open them with its code.")
    raise UsageError(
        f"There is no saved model of {run.objective} in {folder}. Give a study of a model on a table, "
        "such as cnn1d or tree, or of an objective that has save(trainer, folder)."
    )
