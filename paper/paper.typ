#import "parts.typ": *

#set document(title: "Which outputs can a transformer reach?", date: none)
#set page(paper: "a4", margin: (x: side-margin, y: 2cm), numbering: "1")
#set text(10pt, font: ("Libertinus Serif", "DejaVu Sans"))
#set par(justify: true, spacing: 0.9em)
#set heading(numbering: "1")
#show heading: set text(12pt)

#let cramming = settings.cramming
#let copying = settings.copying
#let found = facts.findings
#let partial = facts.unfinished != none

#set page(header: if partial { align(right, text(9pt, weight: "bold")[PARTIAL REPORT]) })

#align(center)[
  #text(19pt, weight: "bold")[Which outputs can a transformer reach?]

  #text(9pt)[
    A reproduction of Meyer, Michelessa, Chaux and Tan, "How Many Different Outputs Can a Transformer
    Generate?" \
    (ICML 2026, arXiv 2605.22223). Made by seqreach. The text is model-written, and its findings come
    from the run.
  ]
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

#pad(x: 1cm)[*Abstract.* #prose(found.abstract)]

#show-figure("overview", floats: false, tallest: 9cm)

= The question

A transformer computes with finitely many bits, so it can tell only finitely many prompts of a given
length apart. Under greedy decoding each prompt has one continuation. The number of token sequences
grows exponentially with their length and must overtake the number of prompts: from some length on,
almost every sequence is one that the model cannot emit, whatever it is told.

We ask where that length lies. A _soft prompt_ is a list of $m$ vectors that the model reads in place
of tokens, each with $d$ coordinates. A text's _reach_ is the longest prefix of it that some such prompt
makes the frozen model emit, and $n_50$ is the length that half the texts reach. Finding prompts limits
a reach from below, and counting prompts limits it from above. A search that fails proves nothing, so
the truth may lie anywhere between the two.

= The paper's claims

We turn each of the paper's six claims into a rule for one number, and judge it by that number's 95%
interval.

#points("What reproduces", found.reproduces, [Nothing is settled in the paper's favour here.])
#points("What does not", found.differs, [Nothing here contradicts the paper.])
#points("What stays open", found.unsettled, none)
#points("What is new", found.new, none)

#main-table("claims")
#main-table("beside_published")

#if ran("cramming") [
  = Reaching targets by search

  For each target we optimise a prompt by gradient descent. A success counts only if the prompt,
  rounded to fp16, decodes to the target token by token. That prompt is kept as a _witness_, which
  anyone can check.
  #for search in ("paper", "tuned", "grow", "typed").filter(name => name in cramming.steps) {
    (
      paper: [The `paper` search is the published optimiser, and tries one length at a time. ],
      tuned: [Our `tuned` search tries one length at a time, with far larger steps than the paper's. ],
      grow: [Our `grow` search takes far larger steps than the paper's and lengthens its target as it
        goes, so one run gives that target's reach. ],
      typed: [Our `typed` search uses prompts of real tokens, and starts from repetitions of the target,
        which a model tends to continue. ],
    ).at(search)
  }

  #show-figure("figure2", tallest: 12cm)
  #if has-several-models { show-figure("figure8", tallest: 12cm) }
]

#if ran("support") [
  = Bounding them by counting

  If one vector can take $P$ distinguishable values, $m$ vectors produce at most $P^m$ outputs. A model
  with $V$ tokens has $V^n$ sequences of length $n$, so a vector adds at most $ln P slash ln V$ tokens to
  the reach of most of them. The paper estimates $P$ by packing a ball round the model's states at
  precision $epsilon$. Counting the bits of a vector gives another bound, which needs no estimate.

  The paper divides its bound by the slope on natural text. But the bound counts uniformly random
  sequences, and natural text carries fewer bits a token. So we also compare the bound with uniform
  targets, in bits, and call that ratio the _gap_. A bound limits only the prompts in the set that it
  counts, so the gap takes one whose set holds our witnesses.

  #main-table("gap")
]

#if ran("cramming") [
  = What limits a reach

  The bounds put the limit down to precision. The _dimension law_ puts it down to the prompt's $m d$
  coordinates. Each target token asks that its logit be the largest, which confines the model's state to
  a cone. If the prompt moves the states along generic directions, each cone uses up a number of
  coordinates that one forward pass tells, and the reach ends where they run out. The law is an estimate,
  and not a bound. For a single text, a fitted budget predicted better on the models that we tried: each
  coordinate pays for a number of bits of the text's surprisal, which grows slowly with the model's size.
  Its two constants were fitted on Pythia-14M, 70M and 160M and on SmolLM2-135M.

  #if ran("law") [
    #prose(found.predicted)

    #if found.limits.len() > 0 [
      Two knobs tell the explanations apart. One keeps the prompt on a coarse grid, which takes away
      precision and leaves the dimension. The other fixes some coordinates, which takes away dimension.
      #prose(found.limits)
    ]

    #show-figure("predicted", tallest: 7cm)
    #show-figure("knobs", tallest: 7cm)
  ] else [This run did not test either target by target: the `law` stage does that.]
]

#if ran("copying") [
  = Copying

  A model that could copy any string could reach any output, so copying must fail at some length. We
  fine-tune all weights to copy random letters, and then test fresh, longer strings. Any failure that we
  can observe comes far below the theorem's threshold, and may simply be a failure to generalise. So this
  illustrates the theorem and does not test it. Training used strings of #copying.min_length to
  #copying.max_length letters, a learning rate of #copying.learning_rate and at most #copying.steps
  steps. Each point has #facts.strings strings.

  #show-figure("figure4", tallest: 7.5cm)
]

= Conclusion

#block(breakable: false, prose(found.conclusion))

#block(stroke: 0.5pt + luma(160), inset: 8pt, width: 100%, breakable: false, text(9pt)[
  *Preset:* #raw(settings.preset), which a config or a merge may have changed. *Models:* #listed(facts.models).
  *Hardware:* #listed(facts.devices)\; #facts.measurements measurements took #facts.hours job-hours.
  *Software:* #listed(facts.versions).
  #if ran("cramming") [
    *Targets:* up to #facts.targets a curve, from #listed(facts.sources). *Step limits:*
    #listed(cramming.steps.pairs().map(((name, steps)) => str(steps) + " for " + name)).
    *Decoding:* #facts.decoding.join("; ").
    #if facts.framing != "" [*Round each prompt:* #facts.framing.]
  ]
  #if settings.preset != "paper" [
    This run is not the paper's experiment, and the verdicts speak of this run alone.
  ] else [The verdicts speak of this run alone.]
  #if facts.missing.len() > 0 [*Stages missing from this run:* #listed(facts.missing).]
])

#place.flush()
#counter(heading).update(0)
#set heading(numbering: "A")
#block(sticky: true, above: 3em, text(15pt, weight: "bold")[Appendix])

= Where we depart from the paper and its code

#if ran("cramming") [
  - *Success is decoded.* The authors' code scores teacher-forced accuracy and gives the first token as
    a cue. We decode every success, and accept no token that wins by mere rounding.
    #if facts.cued == () [We give no cue, as in the paper's text.] else [
      The cue is given only to #facts.cued.map(raw).join(", ", last: " and ").
    ]
  - *Precision.* The authors searched under fp16 autocast, in which small models can overflow. This run
    has `autocast`: #raw(cramming.autocast).
  - *Random targets.* The paper describes uniform tokens, but its curves were made with random words,
    which carry fewer bits a token. We offer both, compare published values with words, and judge the
    bound on uniform tokens.
  - *Lengths.* In place of a dense grid, we grow each target or try a few lengths round each transition.
    A pilot or the config places them. The intervals take them as fixed beforehand, and do not allow for
    lengths that a merged run added after seeing results.
]
#if ran("support") [
  - *The cone.* The largest angle between two states, the paper's $theta$, need not give a cone that holds
    them all. We also report a cone that does.
  - *Variable $epsilon$.* The paper's formula was not available to us. We count fp16 numbers, which gives
    lower values.
]
#if ran("cells") [
  - *Cells.* The authors' code assigns a point to the nearest output row, which is not how a model
    decodes, and drops the cells that it never sees, which biases their mean. This run uses the
    #raw(settings.cells.rule) rule, and importance sampling for the small cells.
]
#if ran("copying") [
  - *Copying.* The `paper` preset starts the symbols from the first rows of the embeddings, as the authors
    do, and trains with a learning rate of #facts.paper_learning_rate on rows that are packed with strings. Here
    `vocabulary` is #raw(copying.vocabulary), the learning rate is #copying.learning_rate, and a step takes
    #copying.rows #if copying.row_tokens == none [strings] else [packed rows].
]
- *Additions.* The searches other than `paper`, the bit count, the precision of witnesses, the intervals and the
  verdict rules are ours. The paper's Figure 6 is a drawing without data, and is left out.

#if facts.sections.report.any(is-section-table) [
  = Verdicts in detail

  #show-stage("report")
]

// The text that introduces each stage's other figures and tables.
#let sections = (
  cramming: ([Searches and curves], [
    For each $m$, $n_50$ is the length that half the targets reach, and we fit a line to it against $m$.
    For reaches it is their median, with an interval that assumes no shape. A reach of $r$ counts as failing
    between $r$ and $r + 1$, which adds about half a token. At fixed lengths it comes from
    the likelihood of the sigmoid $1 slash (1 + e^(k (n - n_50)))$. Targets of one document count as
    dependent. A curve that never
    crosses one half, or a target that runs out of text, is a limit and counts as one.
  ]),
  support: ([The bounds], [
    To estimate $P$ we feed the model prompts of uniform tokens, record its final states, and pack a
    region around them at precision $epsilon$.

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
  ]),
  comparison: ([Bounds beside reaches], [
    The count holds at every $m$, so the bits reached are the most that a vector carried at any $m$, and
    not a slope.
  ]),
  cells: ([Unequal cells], [
    The _cell_ of a token is the part of the box in which its logit is the largest. Cells can differ
    enormously in volume. If successive tokens were independent, the volume that leads to a sequence
    would be a product of $n$ cell volumes, and half the sequences would be out of reach once the median
    product fell below $1 slash P^m$. They are not independent, so the "ellipsoid + cells" bound is a heuristic.

    We measure volumes in two ways. Counting the winners among uniform points sees only the large cells.
    Importance sampling tilts the points toward one token's cell and weights them back, which resolves
    cells far too small to count. The bound uses the second.
    #if ran("cells") [The prompts of Figure 1 are #listed(facts.plane.map(words => "“" + words + "”")).]
  ]),
  copying: ([Copying], []),
  census: ([The exact count], [
    With one typed token the prompts can be listed. Decoding each gives the true number of different
    outputs, with no search, no sampling and no assumed precision.
  ]),
  proofs: ([What is never emitted], [
    Whatever the prompt and its length, the final norm keeps the last state on a known ellipsoid. So a
    mixture of rival tokens can prove that a token never leads by more than some limit, and anyone can
    check that mixture. If a share $f$ of the tokens can never get the lead that a witness needs, at most
    a share $(1 - f)^n$ of uniform sequences is accessible. A token without such a proof may still be out
    of reach.
  ]),
  law: ([The law and the knobs], []),
)

#for stage in settings.stages {
  let (title, words) = sections.at(stage, default: (title-of(stage), []))
  heading(title)
  words
  show-stage(stage)
}

#if has-several-models [
  = Each model

  #for model in facts.cramming_models.slice(1) {
    picture("figures/models/" + model + ".pdf", "Figure 2 for " + model, [As Figure 2.], floats: false, compact: true)
  }
]

#if long-tables.len() > 0 [
  = Long tables

  #for name in long-tables { whole-table(name) }
]
