#import "parts.typ": *

#set document(title: "Which outputs can a transformer reach?", date: none)
#set page(paper: "a4", margin: (x: 1.6cm, y: 2cm), numbering: "1")
#set text(10.5pt)
#set par(justify: true)
#set heading(numbering: "1")

#let cramming = settings.cramming
#let copying = settings.copying

#let found = facts.findings
#let partial = facts.unfinished != none
#set page(header: if partial { align(right, text(9pt, weight: "bold")[PARTIAL REPORT]) })

#text(19pt, weight: "bold")[Which outputs can a transformer reach?]

#text(9pt)[
  A reproduction, made by seqreach, of Meyer, Michelessa, Chaux and Tan, "How Many Different Outputs
  Can a Transformer Generate?" (ICML 2026, arXiv 2605.22223). The text is model-written. The run's
  results choose its findings and supply their numbers.
]

#if partial {
  notice[
    *This report is partial:* it holds what had finished.
    #if facts.unfinished.len() > 0 [
      Missing, and not counted as failures:
      #set text(8.5pt)
      #list(..facts.unfinished)
    ] else [Every measurement had.]
  ]
}

*Abstract.* #found.abstract

#points("What reproduces", found.reproduces, [Nothing is settled in the paper's favour here.])
#points("What does not", found.differs, [Nothing here contradicts the paper.])
#points("What stays open", found.unsettled, none)
#points("What is new", found.new, [The witnesses, the intervals and the verdicts.])

#block(stroke: 0.5pt + luma(160), inset: 8pt, width: 100%, breakable: false, text(9pt)[
  *Preset:* #raw(settings.preset). *Models:* #listed(facts.models).
  *Hardware:* #listed(facts.devices)\; #facts.measurements measurements took #facts.hours job-hours.
  *Software:* #listed(facts.versions).
  #if ran("cramming") [
    *Targets:* up to #cramming.targets a curve, from #listed(facts.sources). *Step limits:*
    #listed(cramming.steps.pairs().map(((name, steps)) => str(steps) + " for " + name)).
    #if facts.framing != "" [*Round each prompt:* #facts.framing.]
  ]
  #if settings.preset != "paper" [
    This preset is not the paper's experiment, and the verdicts speak of this run alone.
  ]
  #if facts.missing.len() > 0 [*Stages missing from this run:* #listed(facts.missing).]
])

= Verdicts

#show-table("claims")
#if ran("cramming") { show-table("claims_by_search") }

= The question

A transformer computes with finitely many bits, so it can tell only finitely many prompts of a given
length apart. Under greedy decoding each prompt has one continuation. The number of token sequences
grows exponentially with their length and must overtake the number of prompts: from some length on,
almost every sequence is one that the model cannot emit, whatever it is told.

We ask where that length lies. A target of $n$ tokens is _accessible_ if some soft prompt of $m$
vectors in $RR^d$ makes the frozen model emit exactly that target. Finding such prompts bounds the
limit from below, and counting prompts bounds it from above. A search that fails proves nothing, so
the truth may lie anywhere between the two.

= Reaching targets by search

For each target we optimise a prompt by gradient descent. A success counts only if the prompt,
rounded to fp16, decodes to the target token by token. That prompt is kept as a _witness_, which
anyone can check. The `paper` search is the published optimiser. The `tuned` search is ours: it
takes far larger steps, shapes the loss so that effort goes to wrong tokens, and damps the
directions that recent gradients share. Both try one length at a time. But a witness for $n$ tokens
is one for every shorter prefix, so `grow` lengthens its target as it goes, and one run gives that
target's _reach_. `typed` does the same with prompts of real tokens, starting from repetitions of the
target, which a model tends to continue.

For each $m$, $n_50$ is the length that half the targets reach, and we fit a line to it against $m$.
For reaches it is their median, with an interval that assumes no shape. At fixed lengths it comes from
the likelihood of the sigmoid $1 slash (1 + e^(k (n - n_50)))$. Targets of one document count as
dependent. A curve that never
crosses one half, or a target that runs out of text, is a limit and counts as one.

#show-stage("cramming")

= Bounding them by geometry

If one vector can take $P$ distinguishable values, $m$ vectors produce at most $P^m$ outputs. Of the
$V^n$ sequences of length $n$, a share of at most $P^m slash V^n$ is then accessible, and the slope is
at most $ln P slash ln V$. To estimate $P$ we feed the model prompts of uniform tokens, record its final
states, and pack a region around them at precision $epsilon$.

#block(breakable: false, table(
  columns: 2,
  stroke: none,
  [*Bound*], [$ln P$],
  [Ball], [$d ln(1 + 2r slash epsilon)$, where $r$ is the largest coordinate of any state],
  [Cone], [the ball's, plus the log of the share of a ball inside a cone of opening $theta$],
  [Ellipsoid], [$sum_i ln(1 + w_i slash epsilon)$, where $w_i$ is the range of coordinate $i$; the region is a box],
  [Variable $epsilon$], [$sum_i ln N_i$, where $N_i$ counts the fp16 numbers in that range],
  [Bit count], [$16 d ln 2$, since a vector of fp16 numbers has no more states],
))

The support is sampled, so it is estimated from inside. It is measured on output states, while the
theorem packs input prompts. The cone applies a Euclidean share of volume to a cube. Only the bit
count is free of these three limits. Every bound speaks of uniformly random tokens, and natural
text, being compressible, may pass it. With prompts of any length the outputs are still finite in
number, but that threshold is astronomical, and we have its formula at second hand.

#show-stage("support")

= The gap

The paper divides its bound by the slope on natural text. But the bound counts uniformly random
sequences, so we also compare it with uniform targets, in bits. A bound limits only the prompts in
the set that it counts, so we check where our witnesses lie. The count holds at every $m$, so the bits
reached are the most that a vector carried at any $m$, and not a slope.

#show-stage("comparison")

= Unequal cells

The _cell_ of a token is the part of the box in which its logit is the largest. Cells can differ
enormously in volume. If successive tokens were independent, the volume that leads to a sequence
would be a product of $n$ cell volumes, and half the sequences would be out of reach once the median
product fell below $1 slash P^m$. They are not independent, so the "ellipsoid + cells" row is a heuristic.

We measure volumes in two ways. Counting the winners among uniform points sees only the large cells.
Importance sampling tilts the points toward one token's cell and weights them back, which resolves
cells far too small to count. The bound uses the second.
#if ran("cells") [The prompts of Figure 1 are #listed(facts.plane.map(words => "“" + words + "”")).]

#show-stage("cells")

= Copying

A model that could copy any string could reach any output, so copying must fail at some length. We
fine-tune all weights to copy random letters, with the loss on the copy alone, and then test fresh,
longer strings. Any failure that we can observe comes far below the theorem's threshold, and may
simply be a failure to generalise: this illustrates the theorem and does not test it.
#if ran("copying") [
  Training used strings of #copying.min_length to #copying.max_length letters, a learning rate of
  #copying.learning_rate and at most #copying.steps steps. Each point has #copying.strings strings.
]

#show-stage("copying")

#if ran("census") [
  = The exact count

  With one typed token the prompts can be listed. Decoding each gives the true number of different
  outputs, with no search, no sampling and no assumed precision.

  #show-stage("census")
]

// A stage without a section above still shows all that it declares.
#for stage in settings.stages {
  if stage not in ("cramming", "support", "comparison", "cells", "copying", "census") {
    heading(title-of(stage))
    show-stage(stage)
  }
}

= Conclusion

#found.conclusion

= Where we depart from the paper and its code

- *Success is decoded.* The authors' code scores teacher-forced accuracy and gives the first token as
  a cue. We follow the paper's text and decode from the prompt alone, and we accept no token that
  wins by mere rounding.
  #if ran("cramming") [This run has `first_token`: #raw(cramming.first_token).]
- *Precision.* The authors searched under fp16 autocast, in which small models can overflow.
  #if ran("cramming") [This run has `autocast`: #raw(cramming.autocast).]
- *Random targets.* The paper describes uniform tokens, but its curves were made with random words,
  which carry fewer bits a token. We offer both, compare published values with words, and judge the
  bound on uniform tokens.
- *Lengths.* In place of a dense grid, we grow each target, or let a pilot place a few lengths round
  each transition.
- *The cone.* The largest angle between two states, the paper's $theta$, need not give a cone that holds
  them all. We also report a cone that does.
- *Cells.* The authors' code assigns a point to the nearest output row, which is not how a model
  decodes, and drops the cells that it never sees, which biases their mean.
  #if ran("cells") [This run uses the #raw(settings.cells.rule) rule, and importance sampling for the small cells.]
- *Variable $epsilon$.* The paper's formula was not available to us. We count fp16 numbers, which gives
  lower values.
- *Additions.* The searches other than `paper`, the bit count, the precision of witnesses, the intervals and the
  verdict rules are ours. The paper's Figure 6 is a drawing without data, and is left out.

#if settings.models.len() > 1 [
  = Each model

  #show-table("claims_by_model")
  #for model in facts.cramming_models.slice(calc.min(1, facts.cramming_models.len())) {
    picture("figures/models/" + model + ".pdf", "Figure 2 for " + model, [As Figure 2.], tallest: 11.4cm)
  }
]

#if long-tables.len() > 0 [
  = Long tables

  #for name in long-tables { whole-table(name) }
]
