"""Opening the model that a command names, with no need of Spark if it is local."""

from typing import Any

from featsel.cli.run import Run
from featsel.store.models import KIND, check_has_cases
from featsel.store.versions import Version


def open_model(run: Run, path: str) -> Version:
    version = check_has_cases(run.store(path, KIND).open())
    run.record["model"] = {"version": version.number, "cases": version.manifest.case_count}
    return version


def model_settings(run: Run) -> dict[str, Any]:
    """Those of this run that count on top of a model's own."""
    sections = ("engine.", "retrieval.", "concepts.", "duplicates.", "embed.", "input.date_order")
    given = {key: value for key, value in run.given.items() if key.startswith(sections)}
    return given | ({"retrieval.similarity": "auto"} if "concepts.share" in given else {})


def is_within_reach(run: Run, version: Version) -> bool:
    """Whether this process can hold the cases: mapped from its own disk, or within the budget."""
    manifest, budget = version.manifest, run.settings.engine.budget_bytes
    is_mapped = version.store.files.is_local and manifest.case_base is not None and budget > 0
    return is_mapped or version.size_of(manifest.case_folders) <= budget
