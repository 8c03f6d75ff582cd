"""What several commands read: an input, links, lists of words and an encoder."""

from typing import Any

from featsel.cli.run import Run
from featsel.documents.links import MOST_BYTES
from featsel.documents.roles import Request
from featsel.model.fitted import Fitted
from featsel.operations.linking import LinkSource
from featsel.operations.reading import Reading, read
from featsel.operations.word_lists import WordLists
from featsel.text.terms import TextRules


def read_input(
    run: Run, path: Any, request: Request, fitted: Fitted | None = None, **options: Any
) -> Reading:
    with run.stage("reading"):
        reading = read(run.engine, path, request, fitted, overwrite=run.arguments.overwrite, **options)
    run.cleanup.callback(reading.release)
    run.record["inputs"][path] = reading.counts()
    return reading


def rules_of(run: Run, reading: Reading, is_the_papers: bool = True) -> TextRules:
    lists = WordLists.of(run.settings, run.side_file)
    return lists.rules(run.given, is_the_papers, reading.is_mail, reading.rows.text_rules)


def links_of(run: Run, argument: str = "links") -> LinkSource:
    def read_file(path: str, flag: str) -> bytes:
        return run.side_file(path, flag, MOST_BYTES + 1)

    return LinkSource.of(getattr(run.arguments, argument, None), read_file, run.settings.input, run.engine)


def check_encoder(run: Run) -> None:
    """Before any long work."""
    if (embed := run.settings.embed).model:
        from featsel.ranking.embedding.fetching import fetch_encoder

        fetch_encoder(embed.model, embed.prefix, embed.pooling, embed.max_tokens, embed.int8)
