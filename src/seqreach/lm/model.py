"""The one class that knows how a transformers model is called."""

import copy
import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import count
from typing import NoReturn

import numpy as np
import torch
from torch import Tensor, nn
from transformers import Cache

from seqreach.errors import SeqreachError
from seqreach.libraries import Network
from seqreach.lm import attention, kernels, loading, probes
from seqreach.lm.generation import Generation
from seqreach.lm.head import Head, OwnLogits, peak, top_two
from seqreach.store.witnesses import Frame


class _ReachedHead(Exception):
    """Ends a forward pass at the output matrix, and carries the states that arrived there."""


def _stop_at_head(states: Tensor) -> NoReturn:
    raise _ReachedHead(states)


class LanguageModel:
    """A frozen causal LM, split into a body that makes states and a head that makes logits.

    Where the logits are no linear map of a state, scaled or soft-capped, the body is the whole
    model and its states are the logits. Prompts, states and the head have `dtype`, which is fp32
    or fp64, even where the network computes in half precision.
    """

    def __init__(
        self,
        network: Network,
        device: torch.device,
        name: str,
        revision: str,
        dtype: torch.dtype | None = None,
    ) -> None:
        self.name, self.revision, self.device = name, revision, device
        self.dtype = dtype or torch.promote_types(network.dtype, torch.float32)
        with probes.refusing(name, "it cannot be copied"):
            # This one judges witnesses, so it is never patched.
            self.plain = loading.frozen_copy(network, device, self.dtype)
            self._body = loading.frozen_copy(self.plain, device)
        self.precision = self.dtype  # that the network computes in
        self.parameters = sum(weight.numel() for weight in network.parameters())
        self.generation = Generation(self.plain, name)
        self.temperature: float | None = None
        self._exact: LanguageModel | None = None
        self.frame = Frame()
        self._prefix: Cache | None = None  # the cache of the frame's first tokens
        self._use_cache = self._plain_attention = self._has_own_products = False
        self.is_packed = device.type == "cpu" and kernels.has_room_to_pack(self.parameters)
        with loading.quiet(), torch.no_grad():
            self._probe()

    def in_half_precision(self, network: Network, precision: torch.dtype) -> "LanguageModel":
        """The same model as `network` computes it. Probes would drown in its rounding, so it keeps
        what they found in fp32."""
        half = copy.copy(self)
        half._exact, half.precision = self, precision
        rounded = None if network.dtype == precision else precision
        half.plain = loading.frozen_copy(network, self.device, rounded)
        half._body = loading.frozen_copy(half.plain, self.device)
        if not isinstance(self.head, OwnLogits):
            half._body.get_output_embeddings().forward = _stop_at_head
            half.head = self.head.rounded_to(precision)
        kernels.use_own_kernels(half._body, self.is_packed and self._has_own_products)
        kernels.borrow_weights(half._body, self._body)
        _ = half.usual_peak, half.stream_scales  # now, so that each context shares them
        return half

    def at(self, temperature: float | None) -> "LanguageModel":
        """The same model, sampled at this temperature, or greedy without one."""
        if temperature == self.temperature:
            return self
        sampled = copy.copy(self)
        sampled.temperature = temperature
        sampled._exact = self._exact and self._exact.at(temperature)
        return sampled

    def with_raw_logits(self) -> "LanguageModel":
        raw = copy.copy(self)
        raw.generation, raw._exact = Generation(), self._exact and self._exact.with_raw_logits()
        return raw

    def within(self, frame: Frame) -> "LanguageModel":
        """The same model, with these tokens round every prompt."""
        _ = self.token_norm  # now, so that each context shares it
        framed = copy.copy(self)
        framed.frame, framed._prefix = frame, None
        with loading.quiet():
            if self._exact:
                framed._exact = self._exact.within(frame)
                if framed._exact._prefix is not None:
                    framed._keep_prefix()
            elif frame.before and self._cache_keyword and len(frame) + 5 <= self.window:
                framed._adopt(framed._keep_prefix)
        return framed

    @property
    def body_parameters(self) -> int:
        """Without the input and output embeddings, which may be one matrix."""
        ends = filter(None, [self.plain.get_input_embeddings(), self.plain.get_output_embeddings()])
        weights = {weight for end in ends for weight in end.parameters()}
        return self.parameters - sum(weight.numel() for weight in weights)

    @property
    def dtype_name(self) -> str:
        return str(self.precision).removeprefix("torch.")

    @property
    def is_half(self) -> bool:
        return self.precision in loading.HALF

    @property
    def exact(self) -> "LanguageModel":
        """The same model in fp32, or itself if it is not in half precision."""
        return self._exact or self

    @property
    def attention(self) -> str:
        """The kernel that its gradients come from."""
        return "plain" if self._plain_attention else "fused"

    @property
    def rough(self) -> kernels.Rough:
        """How its linear layers multiply for a search that allows rough products."""
        if not self._has_own_products:
            return kernels.EXACT
        return kernels.fastest(self.device, self.precision, self.dim)

    def room(self, m: int) -> int:
        """The longest target that the context window leaves."""
        return self.window - len(self.frame) - m

    def embed(self, tokens: Tensor) -> Tensor:
        # Not `.weight`: Gemma scales inside this module.
        return self.plain.get_input_embeddings()(tokens).to(self.dtype)

    @cached_property
    def weight_std(self) -> float:
        """Of the embedding matrix as it is stored."""
        return _std(self.plain.get_input_embeddings().weight.split(4096))

    @cached_property
    def embedding_std(self) -> float:
        """Of the vectors that stand for tokens, after any scaling."""
        rows = torch.arange(len(self.plain.get_input_embeddings().weight), device=self.device)
        return _std(self.embed(some) for some in rows.split(4096))

    @cached_property
    def token_norm(self) -> float:
        """The median length of a token's vector, which is the unit of a prompt's size."""
        rows = torch.arange(len(self.plain.get_input_embeddings().weight), device=self.device)
        norms = [self.exact.embed(some).norm(dim=1) for some in rows.split(4096)]
        return float(torch.cat(norms).median())

    def relative_norms(self, prompts: np.ndarray) -> np.ndarray:
        """[prompts]: the longest vector of each of [prompts, m, d], in `token_norm`s."""
        return np.linalg.norm(prompts.astype(float), axis=2).max(1, initial=0) / self.token_norm

    @cached_property
    @torch.no_grad()
    def stream_scales(self) -> tuple[float, float]:
        """The size of a typical coordinate between the layers: at the first position, and after."""
        shape, generator = (8, min(16, self.window)), torch.Generator().manual_seed(0)
        tokens = torch.randint(self.vocab, shape, generator=generator).to(self.device)
        *layers, _ = self.exact.layer_states(self.embed(tokens))
        sizes = torch.stack([layer.square().mean(-1).sqrt() for layer in layers])
        first, later = (
            part.flatten(1).median(1).values for part in (sizes[..., :1], sizes[..., 1:])
        )
        return float(first.quantile(0.5)), float(later.quantile(0.5))

    @cached_property
    @torch.no_grad()
    def usual_peak(self) -> Tensor:
        """The typical size of the largest logit."""
        states = self.exact.states(self.embed(probes.sample_tokens(self.vocab, self.device)))
        return self.head.capped(peak(torch.cat(list(self.head.logits(states[0]))))).median()

    @property
    def stream_scale(self) -> float:
        return self.stream_scales[1]

    def states(self, inputs: Tensor, **options: object) -> Tensor:
        """[batch, length, d]: what the output matrix multiplies, after the final norm."""
        inputs = inputs.to(self.precision, copy=True)  # some models scale theirs in place
        is_plain = self._plain_attention and inputs.requires_grad
        try:
            with attention.kernel(is_plain), attention.fast_for(inputs), attention.repeated_keys():
                output = self._body(
                    inputs_embeds=inputs, **{"use_cache": self._use_cache} | options
                ).logits
        except _ReachedHead as stop:
            output = stop.args[0]
        return output.to(self.dtype)

    def layer_states(self, inputs: Tensor) -> list[Tensor]:
        """The embeddings, then each layer's output if the model tells it. The last is `states`."""
        seen = [[inputs, inputs]]

        def keep(module: nn.Module, arguments: object, output: object) -> None:
            if layers := getattr(output, "hidden_states", None):
                seen.append([layer for layer in layers if layer.shape == inputs.shape])

        parts = [self._body, *self._body.children(), *self._body.base_model.children()]
        hooks = [part.register_forward_hook(keep) for part in parts]
        try:
            final = self.states(inputs, output_hidden_states=True)
        finally:
            for hook in hooks:
                hook.remove()
        return [*max(seen, key=len)[:-1], final]

    def forced_states(self, prompts: Tensor, tokens: Tensor) -> Tensor:
        """[batch, n, d]: the state that predicts each token, given all before it."""
        options: dict[str, object] = {}
        # Something must follow a cache, to give the state before the first token.
        if self._prefix is not None and (prompts.shape[1] or self.frame.after):
            cache = copy.deepcopy(self._prefix)  # a pass appends to the cache that it gets
            cache.batch_repeat_interleave(len(prompts))
            options = {"use_cache": True, str(self._cache_keyword): cache}
        inputs = self.framed(prompts, tokens[:, :-1], with_before=not options)
        return self.states(inputs, **options)[:, -tokens.shape[1] :]

    def framed(self, prompts: Tensor, tokens: Tensor, with_before: bool = True) -> Tensor:
        """[batch, length, d]: the prompts in their frame, and then `tokens`."""
        before, after = (
            tokens.new_tensor(side).expand(len(prompts), -1)
            for side in (self.frame.before if with_before else (), self.frame.after)
        )
        parts = [before, torch.cat([after, tokens], dim=1)]
        first, last = (self.embed(part) if part.numel() else prompts[:, :0] for part in parts)
        return torch.cat([first, prompts, last], dim=1)

    @torch.no_grad()
    def greedy(self, inputs: Tensor, instead: Tensor | None = None) -> Iterator[Tensor]:
        """Decode from `inputs` [batch, length, d] with the calls that `generate` makes, and yield
        each step's raw logits. The tokens `instead` [batch, n] replace the winners."""
        options: dict[str, object] = {"use_cache": bool(self._cache_keyword)}
        if "logits_to_keep" in inspect.signature(self.plain.forward).parameters:
            options["logits_to_keep"] = 1
        for step in count():
            output = self.plain(inputs_embeds=inputs.to(self.precision, copy=True), **options)
            logits = output.logits[:, -1].to(self.dtype)
            yield logits
            chosen = top_two(logits)[1] if instead is None else instead[:, step]
            newest = self.embed(chosen[:, None].clamp(max=self.vocab - 1))
            if self._cache_keyword:
                inputs, options[self._cache_keyword] = newest, probes.cache_in(output)
            else:
                inputs = torch.cat([inputs, newest], dim=1)

    def not_finite(self, what: str) -> SeqreachError:
        cause = f": {self.dtype_name} overflows here, so try --dtype float32" * self.is_half
        return SeqreachError(f"{what} of {self.name} is not finite{cause}")

    def require_geometry(self) -> None:
        if isinstance(self.head, OwnLogits):
            raise SeqreachError(
                f"{self.name} has no geometry to sample: its logits are no linear map of a state"
            )
        if self.head.weight.shape[1] != self.dim:
            raise SeqreachError(
                f"{self.name} has no geometry to sample: its prompts and states differ in d"
            )

    def _probe(self) -> None:
        with probes.refusing(self.name, "it has no embedding matrix"):
            rows = len(self.plain.get_input_embeddings().weight)
        tokens = probes.sample_tokens(rows, self.device)
        expected = probes.reference_logits(self.plain, tokens, self.name)
        inputs = self.embed(tokens)
        self.dim, self.vocab = inputs.shape[-1], min(rows, expected.shape[-1])
        self.head = self._linear_head(tokens, expected) or OwnLogits(expected.shape[-1])
        with probes.refusing(self.name, "it gives no gradient for a prompt"), torch.enable_grad():
            prompts = inputs.clone().requires_grad_()
            torch.autograd.grad(self.states(prompts).sum(), prompts)
        self._adopt(self._use_own_products)
        self._cache_keyword = probes.cache_keyword(self.plain, inputs, expected)
        # With a cache, transformers skips a test for packed sequences that waits for the device.
        self._adopt(lambda: setattr(self, "_use_cache", bool(self._cache_keyword)))
        stated = loading.context_window(self.plain.config)
        longest = probes.window(lambda n: self.states(inputs[:1, :1].repeat(1, n, 1)), stated)
        self.window = probes.steady_window(self.plain, tokens, longest)
        embeddings = self.plain.get_input_embeddings()
        self._plain_attention = attention.needs_plain(self.states, embeddings, self.window)
        if self._has_own_products:  # only now, or the probes would pack a copy for gradients
            kernels.use_own_kernels(self._body, self.is_packed)

    def _linear_head(self, tokens: Tensor, expected: Tensor) -> Head | None:
        matrix, stopper = self.plain.get_output_embeddings(), self._body.get_output_embeddings()
        if type(matrix) is not nn.Linear:
            return None
        stopper.forward = _stop_at_head
        with suppress(RuntimeError):  # the shapes do not fit
            scale, cap = probes.scale_and_cap(self.plain, tokens)
            head = Head(matrix.weight, matrix.bias, scale, cap, self.is_packed)
            logits = nn.functional.linear(self.states(self.embed(tokens)), head.weight, head.bias)
            if probes.agree(head.capped(logits), expected):
                return head
        del stopper.forward
        return None

    def _use_own_products(self) -> None:
        self._body = loading.frozen_copy(self._body, self.device)
        kernels.use_own_kernels(self._body, pack=False)
        self._has_own_products = True

    @torch.no_grad()
    def _keep_prefix(self) -> None:
        before = self.embed(torch.tensor([self.frame.before], device=self.device))
        output = self.plain(inputs_embeds=before.to(self.precision), use_cache=True)
        self._prefix = probes.cache_in(output)

    def _adopt(self, shortcut: Callable[[], None]) -> None:
        """Keep what `shortcut` sets only if states and gradients stay as they were."""
        tokens = probes.sample_tokens(self.vocab, self.device)
        prompts = self.embed(tokens[:, :2]).detach().requires_grad_()

        def states_and_gradient() -> tuple[Tensor, Tensor]:
            with torch.enable_grad():
                states = self.forced_states(prompts, tokens[:, 2:])
                return states.detach(), torch.autograd.grad(states[..., 0].sum(), prompts)[0]

        before, expected = dict(vars(self)), states_and_gradient()
        with suppress(Exception):  # this kind of model has no such shortcut
            shortcut()
            tolerances = (probes.TOLERANCE, probes.GRADIENT_TOLERANCE)
            if all(map(probes.agree, states_and_gradient(), expected, tolerances)):
                return
        vars(self).update(before)


def _std(blocks: Iterable[Tensor]) -> float:
    total, squares, size = 0.0, 0.0, 0
    for block in blocks:
        values = block.detach().double()
        total, squares = total + float(values.sum()), squares + float(values.square().sum())
        size += values.numel()
    return float(((squares - total**2 / size) / (size - 1)) ** 0.5)
