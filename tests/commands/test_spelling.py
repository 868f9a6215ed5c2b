"""The tokens that are measured spell what the user wrote, or the question is refused."""

import pytest
import tiny
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers

import seqreach
from seqreach.commands import emitted

TURNS = "{% for turn in messages %}{{ turn.content }}\n{% endfor %}"
NO_SYSTEM = "{{ messages[-1].content }}\n"


def cram(tokenizer, **options):
    options = {"texts": ["on a"], "steps": 1, "progress": False} | options
    return seqreach.cram(tiny.network(), tokenizer, **options)


def chatting(template):
    tokenizer = tiny.tokenizer()
    tokenizer.chat_template = template
    return tokenizer


def metaspace():
    pieces = ["<unk>", "▁", "o", "n", "a", "\n"]
    core = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=0))
    core.pre_tokenizer, core.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, unk_token="<unk>")


@pytest.mark.parametrize(
    ("template", "chat", "said"),
    [
        (NO_SYSTEM, "Be brief.", "leaves out the system message"),
        (TURNS + "<think>\n", True, "ends in <think>"),
        ("<bos><bos>" + TURNS, True, "<bos> twice"),
    ],
)
def test_a_template_that_changes_the_question(template, chat, said):
    with pytest.raises(seqreach.SeqreachError, match=said):
        cram(chatting(template), chat=chat)


def test_sound_input_is_taken():
    assert cram(chatting(TURNS + "<think></think>"), chat="Be brief.").tokens
    assert metaspace().decode(cram(metaspace()).tokens[0]) == "on a"


def test_an_empty_system_message_still_gets_the_template(here):
    cram(chatting(TURNS + "Reply:"), chat="", out="w.safetensors")
    assert b"Reply:" in (here / "w.safetensors").read_bytes()


@pytest.mark.parametrize("text", ["on 日本", "ON a", "on a²"])
def test_tokens_that_spell_another_text_are_refused(text):
    tokenizer = metaspace() if "日" in text else tiny.tokenizer()
    changes = [normalizers.NFKC(), normalizers.Lowercase()]
    tokenizer.backend_tokenizer.normalizer = normalizers.Sequence(changes)
    with pytest.raises(seqreach.SeqreachError, match="text 1: the tokenizer cannot spell"):
        cram(tokenizer, texts=[text])


def test_a_target_after_other_text_gets_no_space_of_the_tokenizers():
    tokenizer = metaspace()
    (tokens,) = cram(tokenizer, after="a\n").tokens
    assert tokenizer.decode(tokenizer.encode("a\n") + tokens) == "a\non a"


def test_a_text_that_is_cut_is_said_to_be():
    with pytest.warns(seqreach.SeqreachWarning, match="first 4096 tokens are used of text 1"):
        seqreach.predict(tiny.network(), tiny.tokenizer(), texts="語 " * 40_000, progress=False)


def test_two_halves_of_characters_are_told_apart():
    tokenizer = tiny.tokenizer()
    wanted, other = (tokenizer.encode(letter)[0] for letter in "語😀")
    wrong = emitted.wrong_token(tokenizer, 0, wanted, other)
    assert (wrong["expected"], wrong["got"]) == (f"\ufffd (id {wanted})", f"\ufffd (id {other})")
    same = emitted.wrong_token(tokenizer, 0, wanted, wanted)
    assert same["expected"] == same["got"]
