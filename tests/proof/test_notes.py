import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from runstone.engine.errors import InvalidInput
from runstone.engine.proof.notes import PublicKey, Signer, sign
from runstone.engine.proof.statements import HandOver, Lineage, NotProved

# The example in c2sp.org/signed-note.
SPEC_KEY = "example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k"
SPEC_NOTE = (
    "This is an example message.\n\n— example.com/foo Uw2QOkn8srV1yJGh2VYRlL1Tnagv1YEq6TfXppzi2ONncAlTgK7Ztg1"
    "ERYNZXsYjOBH3mFXmRKuwHjG1Yu72IneyaQM=\n"
)


def signer():
    return Signer("runstone/test", Ed25519PrivateKey.generate())


def test_the_specifications_example_verifies_and_a_changed_one_does_not():
    key = PublicKey.parse(SPEC_KEY)
    assert key.signed(SPEC_NOTE)
    assert not key.signed(SPEC_NOTE.replace("example message", "altered message"))


def test_a_cosigned_note_verifies_under_each_of_its_keys_and_no_other():
    log, witness = signer(), signer()
    note = sign("text\n", witness, log)
    assert [each.public.signed(note) for each in (log, witness, signer())] == [True, True, False]


@pytest.mark.parametrize("text", ["", "abc", SPEC_KEY[:-4], SPEC_KEY.replace("530d", "530e")])
def test_a_damaged_key_is_refused(text):
    with pytest.raises(InvalidInput, match="not a public key"):
        PublicKey.parse(text)


def test_a_hand_over_needs_both_signatures_and_must_lead_to_the_present_key():
    old, new = signer(), signer()
    text = HandOver(old.public, new.public, None).text
    assert Lineage(new.public, [sign(text, old, new)]).keys == [old.public, new.public]
    for key, note in [(new, sign(text, new)), (new, sign(text, old)), (signer(), sign(text, old, new))]:
        with pytest.raises(NotProved):
            Lineage(key.public, [note])
