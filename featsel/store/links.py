"""Links on disk: one packed file, or where they are many a folder with a file for each block."""

from typing import Any

import pyarrow as pa

from featsel.base.arrays import id_key
from featsel.base.errors import FeatselError
from featsel.base.settings import EngineSettings
from featsel.search.link_block import LinkBlock
from featsel.search.links import Links
from featsel.store import format3
from featsel.store.drafts import Draft
from featsel.store.packing import Damaged, pack, unpack, verify
from featsel.store.segments import opened, write_cells
from featsel.store.versions import Version

# Every driver reads such a file, whatever its budget.
_MOST_IN_A_FILE = 200_000


def link_home(version: Version) -> str | None:
    """The file or the folder of a version's links."""
    facts = version.manifest.case_base
    return (facts.links or facts.link_folder) if facts else None


def read_links(version: Version, engine: EngineSettings) -> Links:
    """Into this process."""
    facts, home = version.manifest.case_base, link_home(version)
    if not (facts and home):
        return Links(engine=engine)
    if facts.link_folder:
        block = LinkBlock.joined([_block_at(version, path) for path in version.parts([home])])
    else:
        block = _block_at(version, version.path_of(home))
    if version.manifest.format_version < 4:
        return Links.of(format3.with_revisions(block), engine)
    links = Links.of(block, engine)
    links.homes.add(home)
    return links


def block_in(cell: pa.Buffer, damaged: FeatselError) -> LinkBlock:
    try:
        return unpack(cell.slice(verify([cell])), LinkBlock)
    except Damaged:
        raise damaged from None


def write_links(draft: Draft, links: Links) -> dict[str, Any]:
    """Returns entries of the manifest. Links that the folder already holds are shared."""
    if not links.size:
        return {}
    for home in sorted(links.homes):
        if draft.keep_files([home]):
            return {"links": home}
        if draft.keep(home):
            return {"link_folder": home, "link_count": links.size}
    if links.held and links.size <= _MOST_IN_A_FILE:
        links.homes.add(home := draft.write("links.bin", pack(links.held)))
        return {"links": home}
    blocks = links.in_blocks().flat_map(lambda block: [block] if len(block.pairs) else [])
    links.homes.add(home := write_cells(draft, "links", blocks, _cells_of, ["cell"], "saving the links"))
    return {"link_folder": home, "link_count": links.size}


def _block_at(version: Version, path: str) -> LinkBlock:
    file = opened(version, path, maps=False)
    return unpack(file.data.slice(file.start), LinkBlock)


def _cells_of(block: LinkBlock) -> tuple[int, list[bytes]]:
    return id_key(block.pairs["left"][0].as_py()), [pack(block, compresses=True)]
