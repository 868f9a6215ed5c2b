import json

import peft
import pytest
import torch
import transformers

import seqreach
from seqreach.errors import SeqreachError


def witnessed(model, **options):
    options = {"random": 2, "m": 8, "steps": 150, "progress": False} | options
    return seqreach.limit(model, out="w.safetensors", **options)


@pytest.mark.filterwarnings("ignore:Position ids")
@pytest.mark.parametrize("options", [{}, {"after": "So:"}, {"first_token": "given"}])
def test_peft_loads_each_adapter_and_emits_its_text(model_folder, here, command, options):
    answer = witnessed(model_folder, **options)
    assert command("export", "w.safetensors", "adapters")[0] == 0
    for row, reach in enumerate(answer["reaches"]):
        base = transformers.AutoModelForCausalLM.from_pretrained(model_folder)
        net = peft.PeftModel.from_pretrained(base, f"adapters/{row}")
        about = json.loads((here / f"adapters/{row}/witness.json").read_text())
        ids = torch.tensor([about["input_ids"]], dtype=torch.long)
        for _ in about["emits"]:
            ids = torch.cat([ids, net(input_ids=ids).logits[:, -1:].argmax(2)], dim=1)
        assert about["emits"]
        assert ids[0, -reach["n"] :].tolist() == answer.tokens[row]


def test_what_peft_cannot_express_is_refused_by_name(model_folder, here):
    witnessed(model_folder, before="Say")
    with pytest.raises(SeqreachError, match="text before its prompt"):
        seqreach.export("w.safetensors", "adapters")
    assert not (here / "adapters").exists()


def test_a_folder_with_files_is_kept(model_folder, here):
    witnessed(model_folder)
    with pytest.raises(SeqreachError, match="not an empty folder"):
        seqreach.export("w.safetensors", here)
