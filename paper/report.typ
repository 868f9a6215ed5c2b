// The short report of a run that is no reproduction of the paper.
#import "parts.typ": *
#show: layout-of.with("What " + if facts.names.len() == 1 { "this model" } else { "these models" } + " can reach")

A _soft prompt_ is a list of $m$ vectors that a model reads in place of tokens. A text's _reach_ is the
longest prefix of it that such a prompt was found to make the frozen model emit, and $n_50$ is the length
that half the texts reach. A search that fails proves nothing, so each reach is a lower limit. Brackets are
95% intervals. The run's folders `figures` and `tables` hold more than is shown here.

#about-the-run

#let section(title, names, words) = if names.any(name => name in products) {
  heading(title)
  words
  for name in names { show-product(name, tallest: 12cm) }
}

#section("Reaches", (
  "sweep", "tuning",
  ..if facts.searched.len() > 1 { ("headline", "figure8") } else { ("figure2",) },
  "n50", "slopes", "decoding", "paired", "stops", "typed_prompts",
))[
  #facts.caveats.join(" ")
  #given("decoding", it => [
    #if "half_span" in it [In half precision the mean reach is #it.half_span of that in fp32.]
    #if "sampled_span" in it [At a temperature of #it.temperature it is #it.sampled_span of the greedy one in the same precision.]
  ])
]

#section("Upper bounds", (..if facts.searched.len() > 1 { ("overview",) }, "upper_bounds", "gap", "cell_volumes", "exact_count"))[
  A model of finite precision can tell only so many prompts apart, which limits how many uniformly random
  tokens a vector can add. Natural text carries fewer bits per token, and may pass such a bound.
  #given("gap", it => [Counting allows a vector #it.span times the bits that search put in one.])
]

#section("What limits a reach", ("predicted", "knobs"))[
  #given("predicted", it => [A text's surprisal predicts its reach with a median error of #it.span. The prediction also sizes the search's first window, so the two are not independent.])
  #given("knobs", it => [Half of a prompt's coordinates keep #it.span of the reach. By the bits of each coordinate, it keeps #it.bits.])
  #given("norms", it => [Vectors with the norm of a token's embedding keep #it.span.])
]

#section("Tokens that no witness can hold", ("blocked", "blocked_tokens", "ceiling"))[
  These limits are proved from the final norm and the output rows, for every prompt of any length.
]

#section("Copying", ("figure4", "copying"))[
  The model was fine-tuned to copy random letters, and then tested on fresh, longer strings.
]

#text(9pt)[
  Made by seqreach, whose sentences are model-written. The question and the bounds are those of Meyer, Michelessa,
  Chaux and Tan (2026), and the search for prompts follows Kuratov et al. (2025) and Tarasov et al. (2026).
]
