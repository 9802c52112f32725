"""The Merkle tree of RFC 9162, section 2.1, with no storage: a proof is named by the spans that it hashes."""

from collections.abc import Iterator, Sequence
from hashlib import sha256

EMPTY_ROOT = sha256().digest()
HASH_BYTES = 32

# The leaves from the first index up to, but not including, the second.
Span = tuple[int, int]


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\x00" + leaf).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


def join(peaks: Sequence[bytes]) -> bytes:
    """The root over neighbouring full subtrees, given largest first."""
    if not peaks:
        return EMPTY_ROOT
    root = peaks[-1]
    for peak in reversed(peaks[:-1]):
        root = node_hash(peak, root)
    return root


class Frontier:
    """A growing tree in logarithmic memory: only the roots of its largest full subtrees are kept."""

    def __init__(self, size: int = 0, peaks: Sequence[bytes] = ()) -> None:
        self.size = size
        self._peaks = list(peaks)

    def add(self, hashed: bytes) -> None:
        carries = self.size
        while carries & 1:
            hashed = node_hash(self._peaks.pop(), hashed)
            carries >>= 1
        self._peaks.append(hashed)
        self.size += 1

    @property
    def root(self) -> bytes:
        return join(self._peaks)


def root_of(leaf_hashes: Sequence[bytes]) -> bytes:
    frontier = Frontier()
    for hashed in leaf_hashes:
        frontier.add(hashed)
    return frontier.root


def full_subtrees(span: Span) -> Iterator[Span]:
    """Splits a node of the tree into the full subtrees that `join` puts together."""
    start, stop = span
    while start < stop:
        width = 1 << ((stop - start).bit_length() - 1)
        yield start, start + width
        start += width


def inclusion_spans(index: int, size: int) -> list[Span]:
    return _descend(index + 1, size, to_leaf=True)[1]


def consistency_spans(old_size: int, size: int) -> list[Span]:
    node, siblings = _descend(old_size, size, to_leaf=False)
    # A node that starts at 0 is the old tree itself, whose root the verifier has.
    return [node, *siblings] if node[0] else siblings


def proves_inclusion(hashed: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes) -> bool:
    if not 0 <= index < size or not _fits([hashed, *proof], 1 + len(spans := inclusion_spans(index, size))):
        return False
    for (start, _), sibling in zip(spans, proof, strict=True):
        hashed = node_hash(sibling, hashed) if start < index else node_hash(hashed, sibling)
    return hashed == root


def proves_consistency(
    old_size: int, old_root: bytes, size: int, root: bytes, proof: Sequence[bytes]
) -> bool:
    """Every tree extends the empty one, so there is no such proof for an old size of 0."""
    if not 0 < old_size <= size or not _fits(proof, len(consistency_spans(old_size, size))):
        return False
    node, siblings = _descend(old_size, size, to_leaf=False)
    old, *path = proof if node[0] else [old_root, *proof]
    new = old
    for (start, _), sibling in zip(siblings, path, strict=True):
        if start < old_size:
            old, new = node_hash(sibling, old), node_hash(sibling, new)
        else:
            new = node_hash(new, sibling)
    return (old, new) == (old_root, root)


def _descend(edge: int, size: int, *, to_leaf: bool) -> tuple[Span, list[Span]]:
    """The leaf, or the largest node, that ends at `edge`; and the siblings on the way up from it."""
    start, stop, siblings = 0, size, []
    while stop - start > 1 and (to_leaf or stop != edge):
        middle = start + (1 << ((stop - start - 1).bit_length() - 1))
        if edge <= middle:
            siblings.append((middle, stop))
            stop = middle
        else:
            siblings.append((start, middle))
            start = middle
    return (start, stop), siblings[::-1]


def _fits(hashes: Sequence[bytes], count: int) -> bool:
    return len(hashes) == count and all(len(hashed) == HASH_BYTES for hashed in hashes)
