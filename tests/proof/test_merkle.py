import json
from base64 import b64decode

from runstone.engine.proof import merkle
from tests.support.shared_data import shared_data

LEAVES = [merkle.leaf_hash(bytes([number])) for number in range(34)]


def naive_root(leaves):
    if len(leaves) <= 1:
        return leaves[0] if leaves else merkle.EMPTY_ROOT
    split = 1
    while split * 2 < len(leaves):
        split *= 2
    return merkle.node_hash(naive_root(leaves[:split]), naive_root(leaves[split:]))


def proof_of(spans):
    return [naive_root(LEAVES[start:stop]) for start, stop in spans]


def vectors(name):
    found = [json.loads(line) for line in (shared_data("rfc6962") / name).read_text().splitlines()]
    assert len(found) == 98
    return [(vector, [b64decode(hashed) for hashed in vector["proof"] or ()]) for vector in found]


def test_roots_match_the_reference_vectors():
    known = json.loads((shared_data("rfc6962") / "roots.json").read_text())
    leaves = [merkle.leaf_hash(bytes.fromhex(leaf)) for leaf in known["leaf_inputs_hex"]]
    assert [merkle.root_of(leaves[:size]).hex() for size in range(9)] == known["root_hashes_hex_by_size"]


def test_each_inclusion_vector_gives_its_stated_result():
    for vector, proof in vectors("inclusion.jsonl"):
        leaf, root = b64decode(vector["leafHash"]), b64decode(vector["root"])
        proved = merkle.proves_inclusion(leaf, vector["leafIdx"], vector["treeSize"], proof, root)
        assert proved != vector["wantErr"], vector


def test_each_consistency_vector_gives_its_stated_result():
    for vector, proof in vectors("consistency.jsonl"):
        old, new = b64decode(vector["root1"]), b64decode(vector["root2"])
        proved = merkle.proves_consistency(vector["size1"], old, vector["size2"], new, proof)
        assert proved != vector["wantErr"], vector


def test_every_small_tree_agrees_with_the_recursive_definition_and_proves_each_leaf_and_prefix():
    for size in range(1, len(LEAVES)):
        root = merkle.root_of(LEAVES[:size])
        assert root == naive_root(LEAVES[:size])
        for index in range(size):
            proof = proof_of(merkle.inclusion_spans(index, size))
            assert merkle.proves_inclusion(LEAVES[index], index, size, proof, root)
            assert not merkle.proves_inclusion(LEAVES[-1], index, size, proof, root)
            proof = proof_of(merkle.consistency_spans(index + 1, size))
            assert merkle.proves_consistency(index + 1, naive_root(LEAVES[: index + 1]), size, root, proof)
            assert not merkle.proves_consistency(index + 1, LEAVES[-1], size, root, proof)
