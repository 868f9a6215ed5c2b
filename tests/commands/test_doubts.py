"""What is measured must be what the user's own code would do, or a warning says how it differs."""

import warnings

import pytest
import tiny
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import seqreach
from seqreach.commands import emitted

TURNS = "{% for turn in messages %}{{ turn.content }}\n{% endfor %}"
NO_SYSTEM = "{{ messages[-1].content }}\n"


def cram(tokenizer=None, net=None, **options):
    """The answer, and the warnings as one text."""
    options = {"texts": ["on a"], "steps": 1, "progress": False} | options
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        answer = seqreach.cram(net or tiny.network(), tokenizer or tiny.tokenizer(), **options)
    ours = (each for each in caught if each.category is seqreach.SeqreachWarning)
    return answer, "\n".join(str(each.message) for each in ours)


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
    assert said in cram(chatting(template), chat=chat)[1]


def test_sound_input_gets_no_warning():
    assert cram(chatting(TURNS + "<think></think>"), chat="Be brief.")[1] == ""
    assert cram(metaspace())[1] == ""


def test_an_empty_system_message_still_gets_the_template(here):
    cram(chatting(TURNS + "Reply:"), chat="", out="w.safetensors")
    assert b"Reply:" in (here / "w.safetensors").read_bytes()


def test_tokens_that_spell_another_text():
    assert "text 1 has letters that the tokenizer lacks" in cram(metaspace(), texts=["on Ωμ"])[1]
    assert "text 1 gets a space before it" in cram(metaspace(), after="a\n")[1]


def test_a_model_whose_own_decoding_differs(here):
    net = tiny.network().bfloat16()
    net.generation_config.repetition_penalty = 1.1
    said = cram(net=net, out="w.safetensors")[1]
    caveats = " ".join(seqreach.verify("w.safetensors", model=net)["caveats"])
    for words in ("own bfloat16", "repetition_penalty=1.1"):
        assert words in said and words in caveats


def test_two_halves_of_characters_are_told_apart():
    tokenizer = tiny.tokenizer()
    wanted, other = (tokenizer.encode(letter)[0] for letter in "語😀")
    wrong = emitted.wrong_token(tokenizer, 0, wanted, other)
    assert (wrong["expected"], wrong["got"]) == (f"\ufffd (id {wanted})", f"\ufffd (id {other})")
    same = emitted.wrong_token(tokenizer, 0, wanted, wanted)
    assert same["expected"] == same["got"]
