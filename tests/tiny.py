"""Tiny, randomly initialised models, and a workflow config that fits them."""

import atexit
import contextlib
import gc
import os
import runpy
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from contextlib import contextmanager
from functools import cache
from http.server import ThreadingHTTPServer
from pathlib import Path
from unittest import mock

import torch
import transformers
import yaml
from huggingface_hub import constants
from snakemake.iocontainers import ResourceList, Snakemake
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from seqreach.errors import SeqreachError
from seqreach.lm.model import LanguageModel
from seqreach.pipeline import config_files, preflight, remaining
from seqreach.runs import merging
from seqreach.runs.config import resolve
from seqreach.search import finding
from seqreach.search.base import Setup
from seqreach.search.finding import engine_class
from seqreach.texts.targets import Targets

ROOT = Path(__file__).parents[1]
PROSE = sorted((ROOT / "config/prose").glob("*.txt"))
VOCAB, DIM, WINDOW = 320, 32, 64
ARCHITECTURES = ["gpt_neox", "qwen2", "llama", "gemma3_text", "gpt2"]
CPU = torch.device("cpu")


def tokenizer():
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCAB - 8,  # like Pythia, the model has more rows than its tokenizer
        special_tokens=["<eos>", "<bos>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    core.train([str(PROSE[0])], trainer)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="<eos>", bos_token="<bos>"
    )


def network(architecture="gpt_neox", **overrides):
    settings = {
        "vocab_size": VOCAB,
        "hidden_size": DIM,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "max_position_embeddings": WINDOW,
        "initializer_range": 0.2,
        "bos_token_id": 1,
        "eos_token_id": 0,
    }
    if architecture != "gpt2":
        settings["intermediate_size"] = 64
    if architecture in ("qwen2", "llama", "gemma3_text"):
        settings["num_key_value_heads"] = 2
    if architecture == "gemma3_text":
        settings |= {"head_dim": 8, "sliding_window": 4, "final_logit_softcapping": 3.0}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(architecture, **settings | overrides)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def language_model(net=None, device=CPU):
    return LanguageModel(net or network(), device, "tiny", "test")


def engine(model, search, **setup):
    return engine_class(search)(model, tokenizer(), search, Setup(**setup))


def run_search(model, search, tokens, **setup):
    return engine(model, search, **setup).run(Targets.of(tokens))


def first_batch(engine, tokens, index):
    whole = engine.prepare(Targets.of(tokens))
    return whole, engine.start(whole, torch.tensor(index, device=engine.model.device))


def save(folder, net=None):
    (net or network()).save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return folder


def random_tokens(count, n, seed=0):
    return torch.randint(2, VOCAB - 8, (count, n), generator=torch.Generator().manual_seed(seed))


def plain_greedy(net, prompt, n, cue=(), before=(), after=()):
    """Decoding with nothing of ours in it, and no cache."""
    embed, emitted = net.get_input_embeddings(), list(cue)
    before, after = (embed(torch.tensor(side, dtype=torch.long)) for side in (before, after))
    with torch.no_grad():
        while len(emitted) < n:
            so_far = embed(torch.tensor(emitted, dtype=torch.long))
            logits = net(
                inputs_embeds=torch.cat([before, prompt, after, so_far])[None], use_cache=False
            ).logits
            emitted.append(int(logits[0, -1].argmax()))
    return emitted


COMPUTING = {"reach", "pilot", "cram", "measure_support", "count_cells", "sample_cells"}
COMPUTING |= {"cut_plane", "finetune", "evaluate_copying", "count_outputs"}
COMPUTING |= {"predict_reaches", "confined_reach", "prove_tokens"}


def config(model_folder, **overrides):
    base = {
        "run": "tiny",
        "models": [{"name": "tiny", "path": str(model_folder)}],
        "sources": ["prose"],
        "cramming": {
            "targets": 4,
            "m": [1],
            "searches": ["paper", "tuned"],
            "steps": {"paper": 40, "tuned": 60},
            "lengths": {"paper": [1, 12], "tuned": "auto"},
            "auto": {"cells": 2, "spread": 3},
        },
        "support": {"prompts": [{"length": 16, "count": 100}]},
        "cells": {"points": 4000, "shards": 1, "sampled_tokens": 16, "points_per_token": 32},
        "copying": {
            "min_length": 2,
            "max_length": 4,
            "steps": 20,
            "check_every": 10,
            "lengths": [2, 4, 100],
            "strings": 8,
        },
        "compute": {"device": "cpu"},
    }
    return base | {
        key: base[key] | value if isinstance(base.get(key), dict) else value
        for key, value in overrides.items()
    }


def every_stage(model_folder):
    """The least work that runs each kind of job and each search."""
    steps = {"paper": 4, "tuned": 12, "grow": 12, "typed": 3}
    lengths = {"paper": [2], "tuned": "auto"}
    cramming = {"targets": 2, "m": [2], "searches": list(steps), "steps": steps, "lengths": lengths}
    return config(
        model_folder,
        stages=["cramming", "support", "cells", "copying", "census", "law", "proofs"],
        cramming=cramming,
        copying={"steps": 2, "check_every": 2, "lengths": [2]},
        census={"length": 2},
        law={"bits": [2], "free": [16], "max_norm": [1], "targets": 2, "steps": 4},
    )


def workflow_command(folder, settings, *arguments, plain=True):
    """Plain Snakemake, or else `seqreach run`."""
    (folder / "mine.yaml").write_text(yaml.safe_dump(settings))
    program = ["snakemake", f"--snakefile={ROOT / 'Snakefile'}"] if plain else ["seqreach", "run"]
    return [sys.executable, "-m", *program, *arguments, "--cores", "2", "--configfile", "mine.yaml"]


def run_workflow(folder, settings, *arguments, status=0, env=None, plain=True):
    """Run the workflow offline in `folder`, and return all that it printed."""
    done = subprocess.run(
        workflow_command(folder, settings, *arguments, plain=plain),
        cwd=folder,
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def written_in(folder):
    """What a test left there, besides the link to the model."""
    return [path for path in folder.iterdir() if not path.is_symlink()]


def pdf_text(path):
    from pypdf import PdfReader

    return " ".join(" ".join(page.extract_text() for page in PdfReader(path).pages).split())


def fake_gpus(folder, count):
    """A PATH on which `nvidia-smi -L` lists this many GPUs."""
    listing = "".join(f"echo 'GPU {index}: Fake (UUID: GPU-{index})'\n" for index in range(count))
    (folder / "nvidia-smi").write_text("#!/bin/sh\n" + listing)
    (folder / "nvidia-smi").chmod(0o755)
    return f"{folder}:{os.environ['PATH']}"


def wait_for(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while True:
        # A running job's temporary folder can vanish while a glob walks through it.
        with contextlib.suppress(FileNotFoundError):
            if found := condition():
                return found
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)


def break_the_fused_kernel(monkeypatch):
    """Its outputs stay right, and its gradient is ten times too large past a few tokens."""
    sound = torch.nn.functional.scaled_dot_product_attention

    def faulty(query, *others, **options):
        output = sound(query, *others, **options)
        if torch.backends.cuda.flash_sdp_enabled() and query.shape[2] > 8 and output.requires_grad:
            output.register_hook(lambda gradient: 10 * gradient)
        return output

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", faulty)


@contextmanager
def mock_hub(handler, monkeypatch):
    """This process takes a local server for the Hub."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    endpoint = f"http://127.0.0.1:{server.server_port}"
    files = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", files)
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()


def jobs_of(settings, *rules):
    """Snakemake's jobs for a config, each after its inputs. Name rules to get only theirs."""
    dag = remaining.dag_of(config_files.read([], settings))
    jobs = [job for level in dag.toposorted() for job in sorted(level, key=lambda j: str(j.output))]
    return [job for job in jobs if job.rule.name in rules or not rules]


def is_measuring(job):
    return "/measurements/" in str(job.output)


def pending(settings):
    return [job for job in jobs_of(settings) if is_measuring(job) and job.dag.needrun(job)]


def paths(jobs):
    return {str(job.output[0]) for job in jobs}


def handed(job, **resources):
    """What Snakemake hands to a job's script."""
    resources = ResourceList(fromdict=dict(job.resources.items()) | resources)
    files = (job.input, job.output, job.params, job.wildcards)
    return Snakemake(*files, 1, resources, job.log, {}, job.rule.name, None)


def script_of(job):
    return ROOT / "rules" / job.rule.script


def run_job(job, **resources):
    """In this process, which saves importing torch. Bad input raises, as it does in Python."""
    for file in [*job.output, *job.log]:
        Path(file).parent.mkdir(parents=True, exist_ok=True)
    try:
        runpy.run_path(str(script_of(job)), {"snakemake": handed(job, **resources)})
    except SystemExit as stop:
        if stop.code:
            raise SeqreachError(log_of(job)) from None
    finally:
        gc.unfreeze()


def log_of(job):
    return Path(job.log[0]).read_text()


def measure(settings, **resources):
    """Run what a config has left to measure, and tidy it. Returns the measuring jobs."""
    left = [job for job in jobs_of(settings) if job.dag.needrun(job)]
    for job in left:
        if is_measuring(job) or job.rule.name.startswith(("settings", "tidy_")):
            run_job(job, **resources)
    return list(filter(is_measuring, left))


def searched(settings):
    """Measure. Returns each search that really ran, by its name and a target's number."""
    seen, find = set(), finding.find

    def counted(engine, wanted, *rest):
        seen.update((engine.search.title(), number) for number in wanted.numbers)
        return find(engine, wanted, *rest)

    with mock.patch.object(finding, "find", counted):
        measure(settings)
    return seen


def check_before_start(settings):
    preflight.check(remaining.dag_of(config_files.read([], settings)).workflow, on_gpu=False)


@cache
def recorded(name):
    """The folder of a run that release 84b93d4 had on record, in the format that it was made in."""
    folder = Path(tempfile.mkdtemp(prefix="seqreach-test-"))
    atexit.register(shutil.rmtree, folder)
    with tarfile.open(ROOT / "tests/store/recorded_by_84b93d4.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / name


def described(settings):
    return merging.describe(resolve(settings))


def make_everything(settings):
    for job in jobs_of(settings):
        if job.dag.needrun(job) and job.rule.script:
            run_job(job)


def unpack(commit, folder):
    """Files that a release really wrote."""
    with tarfile.open(ROOT / f"tests/store/written_by_{commit}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return yaml.safe_load((folder / "mine.yaml").read_text())
