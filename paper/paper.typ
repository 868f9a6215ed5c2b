// The paper of a run that reproduces Meyer et al. No sentence states a finding: its numbers do.
#import "parts.typ": *
#show: layout-of.with("Which outputs can a transformer reach?")

// A search that was cut short repeats nothing, so the curves of all searches then come first.
#let first-figure = if facts.is_cut_short { "figure2" } else { "reproduced" }
// A long table would push the paper past six pages, so the appendix takes it.
#let is-short(name) = rows-of(name) <= 14
#let in-the-paper = ("held", first-figure, "figure4", "headline", "related", "overview", "decoding", "tuning")
#let in-the-paper = in-the-paper + ("beside_published",).filter(is-short)
// With one model, figure2 already holds the lines of figure8.
#let has-lines = facts.with_lines.len() > 1 or not facts.is_cut_short
#let in-the-paper = in-the-paper + ("figure8",)

#let named(models) = if models.len() == 1 { models.first() } else [#models.len() models]

#align(center, text(9pt)[
  A reproduction and extension of Meyer, Michelessa, Chaux and Tan (2026). \
  Made by seqreach. The text is model-written, and every number that is not marked as published comes from the run.
])

#pad(x: 1cm)[
  *Abstract.* A transformer of finite precision can emit only so many sequences, whatever its prompt. We test
  the claims of the paper that proves this on #named(facts.judged). #if facts.is_cut_short [
    We use a search of our own, and the paper's only with fewer steps than its recipe.
  ] else [We repeat its own search on #named(facts.repeated).]
  @held says which claims held.
  #given("beside_published", it => [
    We also bring a search of our own. On #it.models, it makes one prompt vector emit a median of #it.span tokens of natural
    text, where the paper reports #it.published. Ours are in #it.dtype, and the paper searched in half precision.
    #given("decoding", it => if "half_span" in it [In half precision, ours are #it.half_span as long on #it.half_models.])
  ])
  #given("one_gap", it => [
    A vector of #it.model takes #it.stored bits to store, and search gets #it.reached bits of random text out of it.
  ])
]

#show-product("held")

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

= The paper's experiments, repeated

The paper's search, `paper` in our tables, is that of Kuratov et al. (2025). It optimises a prompt with AdamW for one target at one length,
and repeats that over lengths and targets#see(first-figure). We count a success only if the prompt, rounded to fp16,
decodes to the target token by token. That prompt is stored as a _witness_. #facts.caveats.join(" ")
#if "beside_published" in products [@beside_published sets our numbers beside the published ones.] else [
  The paper has no numbers for this run's models.
]

#show-product(first-figure, tallest: 12cm)
#if is-short("beside_published") { show-product("beside_published") }

#if "figure4" in products [
  The paper also fine-tunes a model to copy random strings, since a model that could copy any string could reach any
  output. @figure4 repeats that test, with the recipe in Appendix A.
]
#show-product("figure4", tallest: 6cm)

We drew six claims from these experiments#see("held"). Appendix B says how each was judged. The paper also predicts that the share
of accessible sequences decays exponentially, and that the linear regime ends. It gives no criterion for either, so
we give no verdict.

= What is new

#if "grow" in facts.steps [
  *A search that grows its target.* Our search is `grow`. Like that of Tarasov et al. (2026), it scores a window of the target, and widens it as it is
  learnt. We add steps that are preconditioned and far larger than the paper's, and weight on the first wrong token.
  One run gives a target's reach, where the paper's search needs one for each length.
  #given("stronger", it => [
    On #it.models it reaches #it.span times as far, on the curves that both measured#if facts.is_cut_short [, though
    the paper's had fewer steps here than its recipe gives it].
  ])
  #if "headline" in products [@headline has the reaches of one vector#if has-lines and "figure8" in products [, and @figure8 those of more].]
]
#show-product("headline", tallest: 7cm)
#if has-lines { show-product("figure8") }

#if facts.sweeps != () [
  *How much is only a larger step?* #for it in facts.sweeps [
    #if it.origin == "config.record.adam:Adam" [
      We kept the loss and the window of `grow`, put Adam in place of its step,
    ] else [We took the search #raw(it.title)]
    and varied its #it.setting from #it.first to #it.last on #it.model#see("tuning"). Its $n_50$ is #it.first_n50 at #it.first,
    and #it.best_n50 at the best, #it.best#if it.best == it.last [, which is the largest that we tried].
    #if "ratio" in it [On the same #it.pairs texts, that is #it.ratio times the mean reach of `grow`.]
    #if "grow_n50" in it [On the same #it.pairs texts, `grow` has #it.grow_n50.]
  ]
  A best value is chosen on the texts that it is shown for, which favours it.
]
#show-product("tuning", tallest: 5cm)

#given("gap", it => [
  *The gap, like for like.* The paper divides its bound by the slope on natural text. But the bound counts uniformly
  random sequences, and natural text carries fewer bits per token. A bound also limits only the prompts in the set
  that it counts. So we take the tightest bound whose set holds every witness, and divide it by the most bits of
  uniform tokens that a vector carried. On #it.models the bound is #it.span times as large#see("gap").
])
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
  *Token ids that no witness can hold.* Whatever the prompt and its length, the final norm keeps the last state on a
  known ellipsoid. A mixture of rival tokens can then certify that a token never leads by more than some limit, in exact
  arithmetic#see("blocked"). These proofs are about token ids, and not about text: other ids may spell the same characters.
  #given("blocked", it => [
    On #it.model, #it.never_wins ids never win, and #it.blocked_fp32 never get the lead of 0.001 that we ask of a witness. Uniform targets draw on
    #it.ordinary of those, so their $n_50$ is at most #it.ceiling, however large $m$ is. That ceiling comes from our own
    lead#if "ceiling_of_losers" in it [: the ids that never win would put it at #it.ceiling_of_losers].
    #if it.model == "pythia-14m" [
      The tokenizer never produces any of those ordinary ids from its own text. Land and Bartolo (2024) call such tokens unreachable.
    ]
  ])
  #given("stopped", it => [At $m$ = #it.m, #it.ended of #it.targets searches end just before such an id#see("ceiling").])
]

#let has-law = ("knobs", "norms", "predicted").any(name => name in facts.numbers)
#if has-law [
  *What limits a reach.* The bounds put the limit down to precision. The _dimension law_ puts it down to dimension: each target token
  confines the model's state to a cone, and uses up some of the prompt's $m d$ coordinates (Cover, 1965; Amelunxen et
  al., 2014).
  #given("knobs", it => [
    On #it.models, half of the coordinates keep #it.span of the reach. As the bits of each coordinate fall from 16, the reach keeps
    #it.bits#see("knobs").
  ])
  #given("norms", it => [On #it.models, vectors with the norm of a token's embedding keep #it.span of the reach on random tokens.])
  #given("predicted", it => [
    A text's surprisal predicts its reach with a median error of #it.span, depending on the model#see("predicted"), given a budget of
    bits that we fitted on Pythia-14M, 70M and 160M and SmolLM2-135M. The search uses that prediction to size its first window and to choose
    which reaches it tries again, so the error may look smaller than it is.
  ])
]

#if "audits" in products [
  *An audit of what a model still knows.* A free soft prompt can bring out a secret that the model never saw, so it cannot audit
  unlearning (Chen et al., 2025). The counting argument mends that. A fixed set of $2^B$ prompts has at most $2^B$ greedy outputs. If the model never
  saw a random secret, the chance that any of them starts with $H$ bits of it is at most $2^(B - H)$, however hard we search. So we search
  prompts of few bits, and call a secret known only if at most one audit in 100 could raise a false alarm. @audits has a trial with planted
  secrets, after Carlini et al. (2019).
]
#show-product("audits")

#given("census", it => [
  *An exact count.* Prompts of one real token can be listed. The #it.prompts of #it.model give #it.first different
  first tokens, and #it.last different outputs of length #it.length.
])

= Related work

Kuratov et al. (2025) search for a vector that emits a long text, with the optimiser that the paper uses. They also
count a vector's bits as a bound, and see that a text's surprisal sets its reach. Tarasov et al. (2026) grow the target,
sharpen the loss and ask for a margin, as `grow` does#see("related"). These two papers have the longest published reaches of one vector, both on
Llama-3.1-8B: 1,568 and 1,835 tokens. The copying task is that of Jelassi et al. (2024). seqreach also
searches over real tokens, following Zou et al. (2023), and Schwarzschild et al. (2024) use such prompts to measure
memorisation. Grivas et al. (2022) look for tokens that never win with a linear program. We add the norm's exact set, and a limit on the probability.

#show-product("related")

= Limitations

- A search that fails does not show that no prompt exists. The true limit may lie anywhere between a reach and a bound.
  #given("effort", it => [Of #it.searches growing searches, #it.ended ended because their steps ran out.])
- The verdicts speak of this run alone, with its #facts.targets targets per curve.
  #if settings.preset != "paper" [It is not the paper's experiment, which has eleven models of up to 3 billion parameters.]
- The paper's bounds rest on a sampled support of output states, while its theorem packs input prompts.
- We had the paper's main text and its code, but not its appendices. Its $n_50$ are read off its figures, and we have
  its tables at second hand. Appendix A lists where we depart from them.

= Conclusion

#let outcomes(subject, found) = {
  let verbs = (
    "yes": [these claims held:], "in part": [these held in part:], "no": [these did not hold:],
    "open": [the data leave open:], "not tried": [this run did not try:],
  )
  let parts = verbs.pairs().filter(((word, _)) => word in found).map(((word, verb)) => [#verb #found.at(word)])
  if parts != () [#subject, #parts.join([; ]).]
}

#outcomes([*With the paper's own search*], facts.conclusion.paper)
#given("repeated", it => [
  #if "agreeing" in it [Our interval holds the published $n_50$ on #it.agreeing.]
  #if "differing" in it [
    Our interval excludes the published $n_50$ on #it.differing. We do not know why. Our texts and precision may differ from the paper's, and we decode each success.
  ]
])

#outcomes([*With our search*], facts.conclusion.grow)
A stronger search makes the factor of 10 easier to meet, and the paper's own ratios are above it on four of its seven models.
#if facts.conclusion.outside_the_ball != "" [
  On #facts.conclusion.outside_the_ball, some witnesses lie outside the ball, so its bound does not cover them.
]

#outcomes([*Of the claims that need no search*], facts.conclusion.at("none"))
A cone or a box lies inside the ball by construction, so a tighter bound can hardly fail to be lower.

#heading(numbering: none)[References]
#{
  set text(8.5pt)
  set par(hanging-indent: 1.2em, spacing: 0.55em, leading: 0.45em)
  [
    #if has-law [Amelunxen, Lotz, McCoy and Tropp (2014). Living on the edge: phase transitions in convex programs with random data. _Information and Inference_ 3(3).]

    #if "audits" in products [Carlini, Liu, Erlingsson, Kos and Song (2019). The secret sharer: evaluating and testing unintended memorization in neural networks. _USENIX Security_.]

    #if "audits" in products [Chen, Szyller, Xu and Himayat (2025). Soft token attacks cannot reliably audit unlearning in large language models. arXiv 2502.15836.]

    #if has-law [Cover (1965). Geometrical and statistical properties of systems of linear inequalities with applications in pattern recognition. _IEEE Transactions on Electronic Computers_ EC-14(3).]

    Grivas, Bogoychev and Lopez (2022). Low-rank softmax can have unargmaxable classes in theory but rarely in practice. _ACL_.

    Jelassi, Brandfonbrener, Kakade and Malach (2024). Repeat after me: transformers are better than state space models at copying. _ICML_.

    Kuratov, Arkhipov, Bulatov and Burtsev (2025). Cramming 1568 tokens into a single vector and back again: exploring the limits of embedding space capacity. _ACL_.

    #if ran("proofs") [Land and Bartolo (2024). Fishing for Magikarp: automatically detecting under-trained tokens in large language models. arXiv 2405.05417.]

    Meyer, Michelessa, Chaux and Tan (2026). How many different outputs can a transformer generate? _ICML_. arXiv 2605.22223.

    Schwarzschild, Feng, Maini, Lipton and Kolter (2024). Rethinking LLM memorization through the lens of adversarial compression. _NeurIPS_.

    Tarasov, Lashukov, Goncharova and Kuznetsov (2026). Progressive cramming: reliable token compression and what it reveals. arXiv 2607.21231.

    Zou, Wang, Carlini, Nasr, Kolter and Fredrikson (2023). Universal and transferable adversarial attacks on aligned language models. arXiv 2307.15043.
  ]
}

#v(3em)
#import "appendix.typ": appendix
#appendix(in-the-paper)
