"""Archived records: compressed a page at a time, byte for byte, and read where they lie."""

import functools
import zlib
from bisect import bisect_left, bisect_right
from operator import attrgetter

from pytest_ratchet.store.chain import END, Record
from pytest_ratchet.store.errors import Damaged
from pytest_ratchet.store.tables import Tables
from pytest_ratchet.trace.text import printable

PAGE = 500
_SPACE = "archive"
_seq = attrgetter("seq")


def page(tables: Tables, chain: str, start: int, limit: int, backwards: bool) -> list[Record]:
    """Some of a chain's records from number *start* on, archived or not. Empty at its end."""
    if start < 1:
        return []
    found = tables.records(chain, start, limit, backwards)
    has_gap = not found if backwards else found and found[0].seq != start
    if has_gap and (pack := tables.items(_SPACE, _key(chain, start), _key(chain, END), 1)):
        records = _unpacked(chain, pack[0][1])
        if backwards:
            return records[: bisect_right(records, start, key=_seq)][::-1]
        return records[bisect_left(records, start, key=_seq) :]
    return found


def compress(tables: Tables, chain: str, before: int) -> int:
    """Archive a chain's records below number *before*, and return how many there were."""
    count = 0
    while records := [r for r in tables.records(chain, 1, PAGE) if r.seq < before]:
        lines = (b"%d %b %b" % (r.seq, r.hash.encode(), r.body) for r in records)
        tables.put(_SPACE, _key(chain, records[-1].seq), zlib.compress(b"\n".join(lines)))
        tables.drop(chain, records[-1].seq + 1)
        count += len(records)
    return count


def delete(tables: Tables, chain: str) -> None:
    """Delete a chain's archived records."""
    while pack := tables.items(_SPACE, _key(chain, 0), _key(chain, END), 1):
        tables.put(_SPACE, pack[0][0], None)


def _key(chain: str, last: int) -> bytes:
    return b"%b\0%019d" % (chain.encode(), last)


@functools.lru_cache(maxsize=16)  # verify looks up the records of a pack one by one
def _unpacked(chain: str, pack: bytes) -> list[Record]:
    try:
        lines = (line.split(b" ", 2) for line in zlib.decompress(pack).split(b"\n"))
        return [Record(chain, int(seq), body, hash.decode()) for seq, hash, body in lines]
    except (zlib.error, ValueError):
        raise Damaged(f"the archived records of {printable(chain)} are damaged") from None
