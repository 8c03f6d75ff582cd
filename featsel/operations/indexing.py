"""From tickets to cases of the index, by their text or, where the record has none, by their stored terms."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from featsel.base.arrays import with_columns
from featsel.base.settings import EngineSettings
from featsel.engine.blocks import Blocks
from featsel.model.fitted import Fitted
from featsel.model.fitting import new_cases
from featsel.model.model import Model
from featsel.operations.engines import EMBEDDING, TOKENISING, Engine
from featsel.record.tickets import documents_of, indexed_columns, without_text
from featsel.search.cases import Cases, Census
from featsel.search.segment import Segment
from featsel.text.dates import seconds_of
from featsel.text.distinctions import CODES, POLARITY
from featsel.text.tags import TAG
from featsel.text.texts import Texts

# What the index holds that was made from a ticket's text.
_FROM_TEXT = (
    "id", "key", "title", "excerpt", "opening", "signature", "digest", "embedding", CODES, POLARITY, TAG,
)  # fmt: skip


def documents_in(
    engine: Engine, tickets: Blocks[pa.Table], count: int, size: int, embeds: bool
) -> Blocks[pa.Table]:
    """The documents of some tickets, in blocks that keep every core busy."""
    return engine.balanced(tickets.flat_map(documents_of), count, size, EMBEDDING if embeds else TOKENISING)


def cases_of(engine: Engine, tickets: Blocks[pa.Table], model: Model, count: int, size: int) -> Cases | None:
    """The cases of those tickets that have a text. None if none has."""
    return new_cases(documents_in(engine, tickets, count, size, bool(model.encoder)), model, engine.settings)


def reads_alike(model: Model, other: Model) -> bool:
    """Whether one model can index the terms that the other has stored."""
    encoders = {own.encoder and own.encoder.fingerprint for own in (model, other)}
    return model is other or (
        len(encoders) == 1 and all(own.similarity.reads_every_word for own in (model, other))
    )


def cases_by_terms(
    tickets: Blocks[pa.Table], holder: Fitted, model: Model, engine: EngineSettings
) -> Cases | None:
    """The cases of those tickets that have no text, from the terms that `holder` has indexed."""
    pairs = holder.cases.segments.pairs(
        tickets.map(without_text), partial(_texts_of, replace(model, labeller=None))
    )
    texts = pairs.flat_map(lambda found: found).settled(engine, "moving cases")
    if texts.is_empty:
        return None
    census = texts.aggregate(lambda block: Census.of(block.table), "counting the cases")
    return Cases.of(texts, census, model.similarity.index, engine)


def _texts_of(model: Model, segment: Segment, tickets: pa.Table) -> list[Texts]:
    rows = segment.rows_of(tickets["key"].to_numpy())
    if not (rows >= 0).any():
        return []
    stored = segment.texts.take(rows[rows >= 0])
    tickets = indexed_columns(tickets.filter(pa.array(rows >= 0)))
    table = stored.table.select([name for name in stored.table.column_names if name in _FROM_TEXT])
    columns = model.analysis.beside_text(tickets, table.column_names) | {"time": seconds_of(tickets["time"])}
    if model.analysis.rules.languages:
        columns["language"] = segment.numbers("language", 0)[rows[rows >= 0]].astype(np.int16)
    return [Texts(with_columns(table, **columns), stored.terms)]
