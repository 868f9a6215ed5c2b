// The paper of a run that reproduces Meyer et al. No sentence states a finding: its numbers do.
#import "parts.typ": *
#show: layout-of.with("Which outputs can a transformer reach?")

// A long table would push the paper past six pages, so the appendix takes it.
#let is-short(name) = rows-of(name) <= 14
#let in-the-paper = ("reproduced", "figure4", "criteria", "claims", "related", "figure8", "overview", "decoding", "ceiling")
#let in-the-paper = in-the-paper + ("beside_published", "gap").filter(is-short)

#let named(models) = if models.len() == 1 { models.first() } else [#models.len() models]

#align(center, text(9pt)[
  A reproduction and extension of Meyer, Michelessa, Chaux and Tan (2026). \
  Made by seqreach. The text is model-written, and every number that is not marked as published comes from the run.
])

#pad(x: 1cm)[
  *Abstract.* A transformer of finite precision can emit only so many sequences, whatever its prompt. We test
  the claims of the paper that proves this, on #named(facts.names), and repeat its search on
  #named(facts.repeated). Each claim is judged twice: by the paper's own statistic and by a stricter test.
  #given("beside_published", it => [
    On #it.models, a search that grows its target makes one prompt vector emit a median of #it.span tokens of natural
    text, where the paper reports #it.published.
  ])
  #given("gap", it => [On random tokens, counting allows a vector #it.span times the bits that search put in one.])
  #given("blocked", it => [
    We prove that in exact arithmetic #it.model never emits #it.never_wins of its token ids greedily, under any prompt.
  ])
]

= The question

A transformer computes with finitely many bits, so it can tell only finitely many prompts of a given length
apart. Under greedy decoding each prompt has one continuation. The number of token sequences grows exponentially
with their length and must overtake the number of such prompts, so from some length on almost every sequence is out
of their reach. Meyer et al. (2026) prove this, and extend it to prompts of any length under a further assumption:
that the model also cannot tell apart prompts that are close in Wasserstein distance.

We ask where that length lies. A _soft prompt_ is a list of $m$ vectors of $d$ coordinates, which the model reads in
place of tokens. A text's _reach_ is the longest prefix of it that some such prompt makes the frozen model emit, and
$n_50$ is the length that half the texts reach. Finding prompts limits a reach from below. Counting them limits it
from above: if one vector can take $P$ distinguishable values and the model has $V$ tokens, the _slope_ of
$n_50$ against $m$ is at most $ln P slash ln V$ for uniformly random tokens. The paper estimates $P$ by packing a ball
at a precision $epsilon$. The ball lies round the _support_, the states that the model is seen to take. Its tighter bounds
pack a cone, or a box that it calls an ellipsoid, or weigh each token's _cell_, the states in which that token wins.

= The paper's curves, reproduced

The paper's search, `paper` in our tables, is that of Kuratov et al. (2025). It optimises a prompt with AdamW for one target at one length,
and repeats that over lengths and targets#see("reproduced"). We count a success only if the prompt, rounded to fp16,
decodes to the target token by token. That prompt is stored as a _witness_. #facts.caveats.join(" ")
#if "beside_published" in products [@beside_published sets our numbers beside the published ones.] else [
  The paper has no numbers for this run's models.
]

#show-product("reproduced", tallest: 7cm)
#if is-short("beside_published") { show-product("beside_published") }

#if "figure4" in products [
  The paper also fine-tunes a model to copy random strings, since a model that could copy any string could reach any
  output. @figure4 repeats that test, with the recipe in Appendix A.
]
#show-product("figure4", tallest: 5.5cm)

= The paper's claims

We drew six claims from the paper, and judge each twice#see("criteria"). The paper reports goodness of fit and plain
ratios, with no error bars and no pass marks. Its criterion here is its statistic, as a point estimate, against a
threshold that we set near its values. Our stricter tests either ask where the witnesses lie, or ask that a whole 95% interval
lie on one side of a threshold and otherwise leave the case open. Neither test stands in for the other, and `paper` and our own
search, `grow`, are judged apart. All thresholds were adopted after we had seen our first results.

The factor of 10 needs care. The paper's own ratios are above it on four of the seven models in its Table 1. A stronger search makes
it easier to meet, and so does natural text, so the next section also measures the gap like for like.

#show-product("criteria")
#show-product("claims")

#if "every_case" in products [@every_case in the appendix lists every case.] The paper also predicts that the share
of accessible sequences decays exponentially, and that the linear regime ends. It gives no criterion for either, so
we give no verdict.

= What is new

#if "grow" in facts.steps [
  *A search that grows its target.* Like Tarasov et al. (2026), `grow` scores a window of the target, and widens it as it is
  learnt. We add steps that are preconditioned and far larger than the paper's, and weight on the first wrong token.
  One run gives a target's reach, where the paper's search needs one for each length#see("figure8").
  #given("stronger", it => [
    On #it.models it reaches #it.span times as far, on the curves that both measured#if facts.is_cut_short [, though
    the paper's had fewer steps here than its recipe gives it].
  ])
  #given("beside_published", it => [
    With one vector, its $n_50$ of natural text on #it.models is #it.span, where #it.published is published#see("related").
  ])
]
#show-product("figure8", tallest: 11.5cm)

#given("gap", it => [
  *The gap, like for like.* The paper divides its bound by the slope on natural text. But the bound counts uniformly
  random sequences, and natural text carries fewer bits a token. A bound also limits only the prompts in the set
  that it counts. So we take the tightest bound whose set holds every witness, and divide it by the most bits of
  uniform tokens that a vector carried. On #it.models that gap is #it.span#see("gap").
])
#if is-short("gap") { show-product("gap") }
#show-product("overview", tallest: 6.5cm)

#given("decoding", it => [
  *Witnesses that hold as the model is run.* A prompt that wins by a hair in fp32 fails once the model runs in half
  precision, or samples. So `grow` searches anew under the rounding, and asks each token's logit to _lead_ its rivals.
  #if "half_span" in it [In half precision, the mean reach on #it.half_models is then #it.half_span of that in fp32.]
  #if "sampled_span" in it [
    At a temperature of #it.temperature, the prefix that is sampled at least half the time is #it.sampled_span of
    the greedy reach in the same precision.
  ]
])
#show-product("decoding", tallest: 6cm)

#if ran("proofs") [
  *Proofs that a token never leads.* Whatever the prompt and its length, the final norm keeps the last state on a
  known ellipsoid. A mixture of rival tokens can then certify that a token never leads by more than some limit, in exact
  arithmetic. A token is _blocked_ if it can never get the lead that a witness needs. If a share $f$ is blocked, at most
  a share $(1 - f)^n$ of uniform sequences has a witness#see("blocked").
  #given("blocked", it => [
    On #it.model, in exact arithmetic, #it.never_wins token ids never win, and #it.blocked_fp32 never lead by 0.001. Uniform targets draw on
    #it.ordinary of those, so with that lead their $n_50$ is at most #it.ceiling, however large $m$ is. So exponential
    decay and an end to the linear regime can be had on a real model, though for another reason than
    the paper's theorem gives.
  ])
  #given("stopped", it => [
    At $m$ = #it.m, #it.ended of #it.targets searches end just before a blocked token, and $n_50$ is #it.n50#see("ceiling").
    #if "r2" in it [A line through $n_50$ up to that $m$ has an $R^2$ of #it.r2.]
  ])
]
#show-product("ceiling", tallest: 6.5cm)

#if "knobs" in facts.numbers or "predicted" in facts.numbers [
  *What limits a reach.* The bounds put the limit down to precision. The _dimension law_ puts it down to dimension: each target token
  confines the model's state to a cone, and uses up some of the prompt's $m d$ coordinates (Cover, 1965; Amelunxen et
  al., 2014).
  #given("knobs", it => [
    On #it.models, half of the coordinates keep #it.span of the reach, and half of the bits keep #it.bits#see("knobs").
  ])
  #given("predicted", it => [
    A text's surprisal predicts its reach with a median error of #it.span a model#see("predicted"), given a budget of
    bits that we fitted on Pythia-14M, 70M and 160M and SmolLM2-135M.
  ])
]

#given("census", it => [
  *An exact count.* Prompts of one real token can be listed. The #it.prompts of #it.model give #it.first different
  first tokens, and #it.last different outputs of length #it.length#see("exact_count").
])

= Related work

Kuratov et al. (2025) search for a vector that emits a long text, with the optimiser that the paper uses. They also
count a vector's bits as a bound, and see that a text's surprisal sets its reach. Tarasov et al. (2026) grow the target,
sharpen the loss and ask for a margin, as `grow` does#see("related"). The copying task is that of Jelassi et al. (2024). seqreach also
searches over real tokens, following Zou et al. (2023), and Schwarzschild et al. (2024) use such prompts to measure
memorisation. Grivas et al. (2022) look for tokens that never win with a linear program. We add the norm's exact set, and a limit on the probability.

#show-product("related")

= Limitations

- A search that fails does not show that no prompt exists. The true limit may lie anywhere between a reach and a bound.
  #given("effort", it => [Of #it.searches growing searches, #it.ended ended because their steps ran out.])
- The verdicts speak of this run alone, with its #facts.targets targets a curve.
  #if settings.preset != "paper" [It is not the paper's experiment, which has eleven models of up to 3 billion parameters.]
- The paper's bounds rest on a sampled support of output states, while its theorem packs input prompts.
- We had the paper's main text and its code, but not its appendices. Its $n_50$ are read off its figures, and we have
  its tables at second hand. Appendix A lists where we depart from them.

#heading(numbering: none)[References]
#{
  set text(8.5pt)
  set par(hanging-indent: 1.2em, spacing: 0.55em, leading: 0.45em)
  [
    Amelunxen, Lotz, McCoy and Tropp (2014). Living on the edge: phase transitions in convex programs with random data. _Information and Inference_ 3(3).

    Cover (1965). Geometrical and statistical properties of systems of linear inequalities with applications in pattern recognition. _IEEE Transactions on Electronic Computers_ EC-14(3).

    Grivas, Bogoychev and Lopez (2022). Low-rank softmax can have unargmaxable classes in theory but rarely in practice. _ACL_.

    Jelassi, Brandfonbrener, Kakade and Malach (2024). Repeat after me: transformers are better than state space models at copying. _ICML_.

    Kuratov, Arkhipov, Bulatov and Burtsev (2025). Cramming 1568 tokens into a single vector and back again: exploring the limits of embedding space capacity. _ACL_.

    Meyer, Michelessa, Chaux and Tan (2026). How many different outputs can a transformer generate? _ICML_. arXiv 2605.22223.

    Schwarzschild, Feng, Maini, Lipton and Kolter (2024). Rethinking LLM memorization through the lens of adversarial compression. _NeurIPS_.

    Tarasov, Lashukov, Goncharova and Kuznetsov (2026). Progressive cramming: reliable token compression and what it reveals. arXiv 2607.21231.

    Zou, Wang, Carlini, Nasr, Kolter and Fredrikson (2023). Universal and transferable adversarial attacks on aligned language models. arXiv 2307.15043.
  ]
}

#v(3em)
#import "appendix.typ": appendix
#appendix(in-the-paper)
