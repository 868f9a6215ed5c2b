"""The plain loops that our searches are held against: one target, the stock model, full logits."""

import torch
from torch.nn.functional import cross_entropy

from seqreach.lm import attention, devices, seeds


def paper(model, tokens, index, steps, autocast="none"):
    """The paper's recipe. Returns the steps taken and whether teacher forcing succeeded.

    It decodes nothing.
    """
    network, tokens = model.plain, torch.as_tensor(tokens, device=model.device)
    noise = torch.randn(1, model.dim, generator=seeds.generator(0, index))
    prompt = (noise.to(model.device) * model.weight_std).requires_grad_()
    optimizer = torch.optim.AdamW([prompt], lr=0.01, betas=(0.9, 0.9), weight_decay=0.01)
    best, best_step = 0, 0
    for step in range(steps + 1):
        inputs = torch.cat([prompt.to(network.dtype), network.get_input_embeddings()(tokens[:-1])])
        with devices.autocast(model.device, autocast):
            logits = network(inputs_embeds=inputs[None], use_cache=False).logits[0]
        correct = int((logits.argmax(1) == tokens).sum())
        if correct > best:
            best, best_step = correct, step
        if correct == len(tokens) or step - best_step >= 500:
            break
        optimizer.zero_grad()
        cross_entropy(logits.float(), tokens).backward()
        optimizer.step()
    return step, correct == len(tokens)


def coordinate_gradient(model, tokens, index, m, pool, steps=150, swaps=64, shortlist=128):
    """Greedy coordinate gradient on the best prefix and one more token. Returns the reach.

    It does not ask whether a prompt tokenizes back, and takes logits only where they are scored.
    """
    network, tokens, pool = model.plain, torch.as_tensor(tokens), torch.as_tensor(pool)
    embed, generator, best = network.get_input_embeddings(), seeds.generator(0, index), 0
    ids = pool[torch.randint(len(pool), (m,), generator=generator)]
    vectors = embed(pool)
    for _ in range(steps):
        wanted, prompt = tokens[: best + 1], embed(ids).requires_grad_()
        options = {"use_cache": False, "logits_to_keep": len(wanted)}
        inputs = torch.cat([prompt, embed(wanted[:-1])])[None]
        with attention.kernel(plain=True):  # reaches are compared, so its gradient must be right
            logits = network(inputs_embeds=inputs, **options).logits
        (gradient,) = torch.autograd.grad(cross_entropy(logits[0], wanted), prompt)
        proposals = pool[(-gradient @ vectors.T).topk(shortlist).indices]
        places, ranks = (torch.randint(n, (swaps,), generator=generator) for n in (m, shortlist))
        tried = ids.repeat(swaps, 1)
        tried[range(swaps), places] = proposals[places, ranks]
        with torch.no_grad():
            logits = network(
                torch.cat([tried, wanted[:-1].expand(swaps, -1)], dim=1), **options
            ).logits
        losses = cross_entropy(logits.flatten(0, 1), wanted.repeat(swaps), reduction="none")
        chosen = losses.view(swaps, -1).sum(1).argmin()
        ids, best = tried[chosen], best + int(torch.equal(logits[chosen].argmax(1), wanted))
    return best
