#import "parts.typ": *

#let (cramming, copying) = (settings.cramming, settings.copying)

#let departures = [
  - *Success is decoded.* The authors' code scores teacher-forced accuracy, and gives the first token as a cue. We
    decode every success, and accept no token that wins by mere rounding.
    #if facts.cued == () [We give no cue, as in the paper's text.] else [
      The cue is given only to #facts.cued.map(raw).join(", ", last: " and ").
    ]
  - *Precision.* The authors searched under fp16 autocast, in which small models can overflow. This run has `autocast`:
    #raw(cramming.autocast).
  - *Targets.* The paper describes uniform tokens, but its curves were made with random words, so we compare published
    values with words. Its natural texts are rows of PG19, and those of any other source are not the same texts.
  - *Lengths.* In place of a dense grid, we grow each target or try a few lengths round each transition. The intervals
    take those lengths as fixed beforehand, and do not allow for any that were added after seeing results.
  #if ran("support") [
    - *The cone.* The largest angle between two states, the paper's $theta$, need not give a cone that holds them all.
      We also report a cone that does.
    - *Variable $epsilon$.* The paper's formula was not available to us. We count fp16 numbers, which gives lower values.
  ]
  #if ran("cells") [
    - *Cells.* The released code assigns a point to the nearest output row, which is not how a model decodes. It also drops
      the cells that it never sees, which biases their mean. This run uses the #raw(settings.cells.rule) rule, and
      importance sampling for the small cells.
  ]
  #if ran("copying") [
    - *Copying.* The authors start the symbols from the first rows of the embeddings, pack strings into rows, and also score
      the final full stop, which we do not. They test every fifth length with 12 strings, and we those of the config. Here
      `vocabulary` is #raw(copying.vocabulary), the learning rate is #copying.learning_rate, and a step takes
      #copying.rows #if copying.row_tokens == none [strings] else [packed rows].
  ]
]

// Each section's title, its text, and its figures and tables in order.
#let sections = (
  (
    [How the claims were judged],
    [
      The paper reports goodness of fit and plain ratios, with no error bars and no pass marks. So we chose each pass mark, near
      the paper's own values, after we had seen our first results. A second, stricter test asks that a whole 95% interval lie on one
      side of its mark. The file `claims.csv` has both tests for every model, search and kind of text.
    ],
    ("criteria", "claims", "beside_published"),
  ),
  (
    [Searches and curves],
    [
      For reaches, $n_50$ is their median, where a reach of $r$ fails between $r$ and $r + 1$. Its interval assumes no
      shape, except that with few targets it follows their trend past the shortest and the longest. At fixed lengths
      $n_50$ comes from the likelihood of a sigmoid. Targets of one document
      count as dependent. A curve that never crosses one half, or a target that runs out of text, counts as a limit.
    ],
    ("figure8", "sweep", "tuning", "n50", "slopes", "typed_prompts"),
  ),
  (
    [The bounds],
    [
      We feed the model prompts of uniform tokens, record its final states, and pack a region round them at precision
      $epsilon$. For the _ball_, $ln P = d ln(1 + 2r slash epsilon)$, where $r$ is the largest coordinate of any state. The
      _cone_ adds the log of the share of a ball that lies within an opening of $theta$. The _ellipsoid_ sums
      $ln(1 + w_i slash epsilon)$ over the coordinates' ranges $w_i$, so its region is a box. _Variable $epsilon$_ counts the
      fp16 numbers in each range. The _bit count_ of Kuratov et al. is $16 d ln 2$, and needs no sample. No search was kept inside
      a cone or a box, so where our witnesses lie is no test of those bounds.
    ],
    ("table2", "upper_bounds", "table1", "gap", "containment"),
  ),
  (
    [Unequal cells],
    [
      The _cell_ of a token is the part of the box in which its logit is the largest. If successive tokens were independent,
      half the sequences would be out of reach once the median product of $n$ cell volumes fell below $1 slash P^m$. They
      are not, so the bound with cells is a heuristic. The plane's prompts are #listed(facts.plane.map(words => "“" + words + "”")).
    ],
    ("figure1", "table3", "cell_volumes", "figure10", "figure3"),
  ),
  (
    [Copying],
    [
      We fine-tune all weights to copy strings of #copying.min_length to #copying.max_length random letters, and then test fresh,
      longer ones. Any failure that we can observe comes far below the theorem's threshold, and may simply be a failure to
      generalise. The intervals are for one trained model.
    ],
    ("figure4", "copying"),
  ),
  ([What limits a reach], [], ("predicted", "knobs")),
  ([Token ids that no witness can hold], [], ("blocked", "ceiling", "exact_bounds")),
)

#let appendix(shown-already) = {
  counter(heading).update(0)
  set heading(numbering: "A")
  block(sticky: true, text(15pt, weight: "bold")[Appendix])
  about-the-run
  heading[Where we depart from the paper and its code]
  departures
  for (title, words, names) in sections {
    let left = names.filter(name => name in products and name not in shown-already)
    if left != () {
      heading(title)
      words
      for name in left { show-product(name) }
    }
  }
  let others = facts.with_lines.filter(model => model != facts.searched.first() or "figure2" not in shown-already)
  if others != () { heading[Each model's curves] }
  for model in others {
    picture("figures/models/" + model + ".pdf", [The curves of #model, as in the paper's Figure 2.], 20cm)
  }
  [The run's folders `figures` and `tables` have the paper's other figures, and more of ours.]
}
