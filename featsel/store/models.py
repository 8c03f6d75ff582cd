"""Models and their cases, to and from a version of a folder."""

import json
import uuid
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from featsel.base.arrays import NO_KEYS
from featsel.base.errors import FeatselError
from featsel.base.settings import EngineSettings, checked
from featsel.base.version import VERSION
from featsel.deciding.labelling.heads import Head
from featsel.deciding.labelling.labeller import Labeller
from featsel.deciding.repeats.decider import Decider
from featsel.documents.kept import Kept
from featsel.documents.roles import Roles
from featsel.engine.blocks import Blocks, Cluster, LocalBlocks
from featsel.engine.threads import in_parallel
from featsel.model.fitted import Fitted
from featsel.model.model import Model
from featsel.ranking.embedding.encoder import SentenceEncoder
from featsel.ranking.meaning import MeaningSimilarity
from featsel.ranking.table import similarity_named
from featsel.ranking.words import WordSimilarity
from featsel.record.record import Record
from featsel.record.tickets import Shape
from featsel.search.cases import Cases, Part
from featsel.search.segment import Brief, Segment
from featsel.store import format2, format3
from featsel.store.drafts import Draft
from featsel.store.links import write_links
from featsel.store.manifest import CaseFacts, KeptFacts, PartFacts, is_small
from featsel.store.packing import pack, unpack
from featsel.store.records import write_record
from featsel.store.segments import opened, write_segments
from featsel.store.versions import Version
from featsel.text.analysis import Analysis
from featsel.vocabulary.features import Vocabulary

KIND = "model"
CASE_MODEL = "featsel.CaseRetrieverModel"
# A file for each. A field that is added to one of these must default to what older models did.
_PIECES = ("analysis", "vocabulary", "similarity", "labeller", "encoder", "decider", "heads")
# A larger part stays plain, so that it can be mapped and need not fit in memory.
_MOST_COMPRESSED = 100_000
# From a part's facts to its segments, and to its briefs where those are quicker to read.
SegmentReader = Callable[[PartFacts], tuple[Blocks[Segment], Blocks[Brief] | None]]


def wrong_class(version: Version, wanted: str) -> FeatselError:
    found = version.manifest.stage
    return FeatselError(f"{version.store.root} holds a {found}, not a {wanted}. Load it with {found}.load.")


def check_has_cases(version: Version) -> Version:
    if not version.manifest.case_folders:
        raise wrong_class(version, "CaseRetrieverModel")
    return version


def read_vocabulary(version: Version) -> tuple[Vocabulary, Analysis]:
    if version.manifest.vocabulary:
        model = _format1_model(version)
        return model.vocabulary, model.analysis
    if not version.manifest.learnt:
        raise wrong_class(version, "fitted model")
    return _learnt(version, "vocabulary", Vocabulary), _learnt(version, "analysis", Analysis)


def read_model(version: Version) -> Model:
    manifest = check_has_cases(version).manifest
    if manifest.similarity is None:
        return _format1_model(version)
    vocabulary, analysis = read_vocabulary(version)
    optional = {
        "labeller": Labeller,
        "encoder": SentenceEncoder,
        "decider": Decider,
        "heads": tuple[Head, ...],
    }
    pieces = {
        name: _learnt(version, name, kind) for name, kind in optional.items() if name in manifest.learnt
    }
    if manifest.format_version >= 4:
        model = Model(
            analysis,
            vocabulary,
            _learnt(version, "similarity", similarity_named(manifest.similarity)),
            **pieces,
        )
        model.homes.append(manifest.learnt)
        return model
    if "decider" in pieces:
        pieces["decider"] = format3.with_names(pieces["decider"])
    if manifest.similarity == "meaning":
        share = _learnt(version, "similarity", format3.MeaningShare).share
        similarity = MeaningSimilarity(_learnt(version, "similarity", WordSimilarity), share)
    else:
        similarity = _learnt(version, "similarity", similarity_named(manifest.similarity))
    return Model(analysis, vocabulary, similarity, **pieces)


def read_fitted(version: Version, model: Model, cases: Cases, record: Record | None) -> Fitted:
    """`record` is None for a format that had none."""
    roles, settings = read_settings(version)
    if record is None:
        shape = Shape(cases.kept, roles.field_cols, roles.label_cols, model.analysis.excerpt > 0)
        record = format3.record_of(cases, shape)
    return Fitted(model, cases, record, roles, settings, version.manifest.uid, version.manifest.params)


def read_settings(version: Version) -> tuple[Roles, dict[str, Any]]:
    manifest = version.manifest
    roles, settings = (
        (manifest.roles, manifest.settings) if manifest.roles else format2.roles_and_settings(manifest)
    )
    return roles, {key: checked(key, value) for key, value in settings.items()}


def read_shape(version: Version) -> Shape:
    cases, record = version.manifest.case_base, version.manifest.record
    assert cases is not None and record is not None
    return Shape(
        Kept(cases.kept.names, cases.kept.arrow_schema), record.fields, record.labels, record.stores_text
    )


def read_cases(
    version: Version,
    model: Model,
    segments_of: SegmentReader | None = None,
    held: Cases | None = None,
    cluster: Cluster | None = None,
) -> Cases:
    """Without the links, and into this process, unless `segments_of` opens each folder elsewhere.

    What is `held` is not read again.
    """
    facts = version.manifest.case_base
    if facts is None:
        from featsel.store import format1

        return format1.read_cases(
            version, model, LocalBlocks(list(format1.case_tables(version))), EngineSettings()
        )
    known = {home: part for part in (held.parts if held else ()) for home in part.homes}

    def part_of(position: int, own: PartFacts) -> Part:
        removed = np.frombuffer(version.read(own.removed), "<i8") if own.removed else NO_KEYS
        if part := known.get(own.folder):
            return part if np.array_equal(part.removed, removed) else replace(part, removed=removed)
        if segments_of and not is_small(position, own):
            segments, briefs = segments_of(own)
            return Part(segments, own.rows, removed, {own.folder}, briefs)
        held_here = local_segments(version, own.folder, maps=not is_small(position, own))
        return Part(LocalBlocks(held_here, cluster), own.rows, removed, {own.folder})

    kept = format2.with_spark_types(Kept(facts.kept.names, facts.kept.arrow_schema), facts.kept.spark_types)
    parts = tuple(part_of(*numbered) for numbered in enumerate(facts.parts))
    return Cases(parts, facts.census, kept, facts.added, facts.removed)


def local_segments(version: Version, folder: str, maps: bool = True) -> list[Segment]:
    return list(in_parallel(lambda path: Segment(opened(version, path, maps)), version.parts([folder])))


def write_learnt(draft: Draft, **pieces: Any) -> dict[str, str]:
    """The file of each piece."""
    return {name: draft.write(f"{name}.bin", pack(piece)) for name, piece in pieces.items() if piece}


def write_fitted(draft: Draft, fitted: Fitted) -> dict[str, Any]:
    """Returns entries of the manifest. What the folder already holds is shared, so an `add` writes little."""
    model = fitted.model
    learnt = next((home for home in model.homes if draft.keep_files(list(home.values()))), None)
    if learnt is None:
        model.homes.append(learnt := write_learnt(draft, **{name: getattr(model, name) for name in _PIECES}))
    return {
        "learnt": learnt,
        "similarity": model.similarity.name,
        "case_base": _write_cases(draft, fitted.cases),
        "record": write_record(draft, fitted.record),
        "roles": fitted.roles,
        "settings": dict(fitted.settings),
        **write_stage(
            draft, CASE_MODEL, fitted.uid or f"CaseRetrieverModel_{uuid.uuid4().hex[:12]}", fitted.params
        ),
    }


def write_stage(draft: Draft, name: str, uid: str, params: Any) -> dict[str, Any]:
    """Returns entries of the manifest, and writes the file that names the class for a pipeline."""
    previous = draft.previous and draft.previous.manifest
    if not previous or (previous.stage, previous.uid) != (name, uid):
        metadata = {"class": name, "uid": uid, "sparkVersion": "3.5.0", "paramMap": {}}
        draft.store.files.write(f"{draft.store.root}/metadata/part-00000", json.dumps(metadata).encode())
    return {"stage": name, "uid": uid, "featsel": VERSION, "params": dict(params)}


def _write_cases(draft: Draft, cases: Cases) -> CaseFacts:
    before = draft.previous and draft.previous.manifest.case_base
    with_briefs = {part.folder for part in (before.parts if before else ()) if part.has_briefs}
    parts = []
    for number, part in enumerate(cases.parts):
        folder = next((home for home in sorted(part.homes) if draft.keep(home)), None)
        has_briefs = folder in with_briefs if folder else part.rows > _MOST_COMPRESSED
        part.homes.add(
            folder := folder or write_segments(draft, f"cases-{number}", part.segments, has_briefs)
        )
        keys = part.removed.astype("<i8").tobytes()
        parts.append(
            PartFacts(
                folder=folder,
                rows=part.rows,
                removed=draft.write(f"removed-{number}.bin", keys) if keys else None,
                has_briefs=has_briefs,
            )
        )
    kept = KeptFacts(names=cases.kept.names, arrow_schema=cases.kept.arrow_schema)
    return CaseFacts(
        parts=tuple(parts),
        census=cases.census,
        kept=kept,
        added=cases.added,
        removed=cases.removed,
        **write_links(draft, cases.links),
    )


def _format1_model(version: Version) -> Model:
    # Imported here, since it brings every similarity along.
    from featsel.store import format1

    return format1.read_model(version)


def _learnt(version: Version, name: str, kind: Any) -> Any:
    return unpack(opened(version, version.path_of(version.manifest.learnt[name])).data, kind)
