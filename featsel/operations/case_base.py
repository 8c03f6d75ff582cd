"""The public `CaseBase`: every operation on a stored model, in this process."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from featsel.base.errors import FeatselError, suggestion
from featsel.base.progress import log
from featsel.base.setting_params import with_label_cols
from featsel.base.setting_scopes import FIT, INPUT, QUERY, RUN, scope_of
from featsel.base.settings import KEYS, Settings, checked
from featsel.documents.roles import Request
from featsel.model.fitted import Fitted, needs_a_refit
from featsel.operations import changes, publishing
from featsel.operations.arrivals import Comments
from featsel.operations.changes import Change
from featsel.operations.duplicates import duplicates
from featsel.operations.engines import LocalEngine
from featsel.operations.fit import fit_into
from featsel.operations.linking import LinkSource
from featsel.operations.reading import read
from featsel.operations.searcher import ENGINE, Searcher, store_at
from featsel.operations.side_files import side_file
from featsel.operations.tallies import tally
from featsel.operations.trends import trends
from featsel.operations.word_lists import WordLists
from featsel.search.link_states import DISTINCT, FORGOTTEN, SAME, UNLINKED
from featsel.store.origins import Origin

if TYPE_CHECKING:
    import pandas as pd

_read_file = partial(side_file, ENGINE)
# The last part of a setting's key names it, and these say which is meant where several end alike.
_PLAIN_NAMES = {
    "embed": "embed.model",
    "share": "concepts.share",
    "features": "selection.features",
    "min_similarity": "retrieval.min_similarity",
    "min_probability": "retrieval.min_probability",
    "text_col": "input.text_cols",
    "link_col": "input.link_cols",
}
_LISTS = ("stop_words", "synonyms", "ban")


class CaseBase(Searcher):
    """A stored model that can be searched and changed, with no Spark and no Java.

    Each change is made to the folder's newest version, is published, and is then the version that this holds.
    A source is a path, a pandas DataFrame, a pyarrow Table or a list of dicts. Links are a path, a table of
    two columns or a list of pairs. Options are named as the settings are, and `settings` takes any by its
    key.
    """

    # What the last change did, such as how many tickets it added, replaced, kept, skipped and dropped.
    counts: Mapping[str, int] = {}

    @classmethod
    def fit(
        cls,
        source: Any,
        path: str | os.PathLike[str],
        *,
        links: Any = None,
        overwrite: bool = False,
        **options: Any,
    ) -> "CaseBase":
        """Learn from past cases, and store the model in a folder.

        The tickets that the folder already has are merged with the source's, unless `fresh` is true.
        """
        if source is None and not overwrite:
            raise FeatselError(
                "With no source, a fit learns again from the stored tickets. Pass `overwrite=True`."
            )
        lists = {name: options.pop(name, None) for name in _LISTS}
        comments = options.pop("comments", None)
        given, store = _settings(options), store_at(path)
        settings = Settings().updated(given)
        engine = LocalEngine(settings.engine)
        _, counts = fit_into(
            engine,
            store,
            source,
            given,
            overwrite=overwrite,
            read=partial(read, engine, outputs=[store.root], overwrite=overwrite),
            links=LinkSource.of(links, _read_file, settings.input, ENGINE),
            lists=WordLists.of(settings, _read_file, **lists),
            comments=comments,
        )
        log.info("%s", tally(counts))
        cases = cls.open(path)
        cases.counts = counts
        return cases

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "CaseBase":
        """The newest version of a stored model."""
        return cls.load(path)

    def refit(self, *, links: Any = None, **options: Any) -> "CaseBase":
        """Learn again from the stored tickets, with the model's own settings under those that are given."""
        with self._lock:
            fitted = self.fit(None, self._held.version.store.root, links=links, overwrite=True, **options)
            self._held, self.counts = fitted._held, fitted.counts
        return self

    def add(
        self,
        source: Any = None,
        *,
        links: Any = None,
        comments: Any = None,
        overwrite: bool = False,
        **options: Any,
    ) -> "CaseBase":
        """Add tickets, or comments on them. A ticket replaces the one with its id, unless that is newer."""
        given = _settings(options, (INPUT, RUN), self._held.fitted)
        settings = Settings().updated(given).input
        pairs = LinkSource.of(links, _read_file, settings, ENGINE)
        reader = partial(read, ENGINE, outputs=[self._held.version.store.root])
        comments = settings.comments if comments is None else comments

        def added(fitted: Fitted) -> Change:
            request = Request.of(given, fitted.roles)
            is_empty = source is None or (isinstance(source, list) and not source)
            reading = None if is_empty else reader(source, request, fitted)
            remarks = None if comments is None else Comments.read(comments, reader, request)
            return changes.add(ENGINE, fitted, reading, given, overwrite, pairs, remarks)

        log.info("%s", tally(self._changed(added).counts))
        return self

    def remove(self, ids: Any, purge: bool = False) -> "CaseBase":
        """Remove cases by their ids, for good. `purge` also erases all that the folder holds of them."""
        keys = changes.keys_of(ids, self._held.fitted)
        return self._changed(lambda fitted: changes.remove(fitted, keys, purge, ENGINE.settings))

    def link(self, pairs: Any) -> "CaseBase":
        """Mark pairs of cases as the same problem. A link to an id that has not come yet waits for it."""
        return self._marked(pairs, SAME)

    def unlink(self, pairs: Any) -> "CaseBase":
        """Take links back. No export brings them again, and `duplicates` does not propose them."""
        return self._marked(pairs, UNLINKED)

    def mark_distinct(self, pairs: Any) -> "CaseBase":
        """Mark pairs as not the same problem. They are never proposed or commented on again."""
        return self._marked(pairs, DISTINCT)

    def unmark_distinct(self, pairs: Any) -> "CaseBase":
        """Forget that pairs were marked as distinct."""
        return self._marked(pairs, FORGOTTEN)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False, fresh: bool = False) -> None:
        """Publish the version that this holds in another folder, whose readers are not disturbed.

        What was written to that folder since its last copy stays there, unless `fresh` is true.
        """
        store = store_at(path)
        store.check_writable(overwrite)
        if not Origin(self._held.version).is_at(store):
            change = publishing.publish_copy(ENGINE, store, self._held.fitted, overwrite, fresh)
            log.info("%s", tally(change.counts))

    def duplicates(
        self,
        min_similarity: float | None = None,
        *,
        min_probability: float | None = None,
        same: str | Iterable[str] | None = None,
        where: Mapping[str, Any] | None = None,
        since: Any = None,
    ) -> "pd.DataFrame":
        """The rows of `featsel duplicates`."""
        asked = {
            "duplicates.min_similarity": min_similarity,
            "duplicates.min_probability": min_probability,
            "duplicates.since": since,
            "retrieval.same": same,
            "retrieval.where": where,
        }
        given = {key: value for key, value in asked.items() if value is not None}
        return duplicates(self._held.fitted, given, ENGINE.settings).whole().to_pandas()

    def trends(
        self, days: int | None = None, *, hours: float | None = None, where: Mapping[str, Any] | None = None
    ) -> "pd.DataFrame":
        """The rows of `featsel trends`."""
        asked = {"trends.days": days, "trends.hours": hours, "retrieval.where": where}
        given = {key: value for key, value in asked.items() if value is not None}
        return trends(self._held.fitted, given, ENGINE.settings).result().whole().to_pandas()

    def _marked(self, pairs: Any, state: int) -> "CaseBase":
        source = LinkSource.of(pairs, _read_file, Settings().input, ENGINE)
        return self._changed(lambda fitted: changes.mark(fitted, source.pairs(fitted.cases), state))

    def _changed(self, make: Callable[[Fitted], Change]) -> "CaseBase":
        with self._lock:
            self._held, change = publishing.publish_change(ENGINE, self._held.version.store, make, self._held)
            self.counts = change.counts
        return self


def _settings(
    options: Mapping[str, Any],
    scopes: tuple[str, ...] = (INPUT, FIT, QUERY, RUN),
    fitted: Fitted | None = None,
) -> dict[str, Any]:
    names = {
        key.partition(".")[2]: key for key in reversed(KEYS) if not key.startswith("evaluate.")
    } | _PLAIN_NAMES
    given = dict(options.get("settings") or {})
    for name, value in options.items():
        if name != "settings" and name not in names:
            raise FeatselError(f"There is no option {name}. {suggestion(name, names)}")
        given |= {} if name == "settings" or value is None else {names[name]: value}
    given = {
        key: checked(key, os.fspath(own) if isinstance(own, os.PathLike) else own)
        for key, own in with_label_cols(given).items()
    }
    for key in fitted.needing_a_refit(given) if fitted else ():
        raise needs_a_refit(key)
    for key in given:
        if scope_of(key) not in (*scopes, FIT) or key.startswith("evaluate."):
            raise FeatselError(f"`{key}` has no effect here. Leave it out.")
    return given
