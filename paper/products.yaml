# Every figure and table. Each is a rule of the workflow, made by the function of its name in `module`.
# A figure has `notes`, the rest of its caption. It reads the stages in `needs`, and those in `uses`
# where they ran. `given` names one of the CONDITIONS of report/products.py.

headline:
  summary: How many tokens of natural text one vector makes each model emit.
  notes: Each bar is the length that half the texts reach, with its 95% interval.
  module: analysis.headline
  needs: [cramming]
reproduced:
  summary: The share of targets that the paper's own search reaches at each length.
  notes: Solid lines are fitted sigmoids. With several m, the last panel has their midpoints, n50.
  module: analysis.curve_figures
  needs: [cramming]
  given: the paper's search
figure2:
  summary: The share of targets reached against their length, and n50 against m.
  notes: >-
    Bars on n50 are 95% intervals. An arrowhead marks a value beyond the measured lengths, and a cross a
    target that ran out of text or window.
  module: analysis.curve_figures
  needs: [cramming]
figure7:
  summary: n50 against m for those of the run's models that are of the first one's family.
  notes: ""
  module: analysis.curve_figures
  needs: [cramming]
figure8:
  summary: n50 against m for every model and search that has more than one m.
  notes: Bars are 95% intervals, and lines are least-squares fits.
  module: analysis.curve_figures
  needs: [cramming]
sweep:
  summary: n50 against each model's x, such as its size or training step.
  notes: Bars are 95% intervals. An arrowhead marks a value beyond the measured lengths.
  module: analysis.curve_figures
  needs: [cramming]
  given: models with an x
tuning:
  summary: n50 against the one setting in which some searches differ.
  notes: Bars are 95% intervals. A level line is another search, on all the targets that it had.
  module: analysis.tuning
  needs: [cramming]
  given: a sweep of one setting
n50:
  summary: The length that half the targets reach.
  module: analysis.curve_tables
  needs: [cramming]
slopes:
  summary: Tokens gained for each prompt vector.
  module: analysis.curve_tables
  needs: [cramming]
capacity:
  summary: The surprisal of each target's reach, and the median over targets.
  notes: >-
    A triangle marks a lower limit. For typed prompts the line is the exact bound on uniform
    targets, and each point is the information in as many uniform tokens as were reached.
  module: analysis.reach_figures
  needs: [cramming]
  given: a growing search
effort:
  summary: The mean reach against the work for a target, at each search's smallest m.
  notes: >-
    The grow search gains most at the end of a round, so a steep end does not show that more steps
    would help. A fixed-length search counts the longest length that it solved with that work, and
    is left out unless every target was tried at every length.
  module: analysis.reach_figures
  needs: [cramming]
decoding:
  summary: What precision and sampling cost.
  notes: >-
    A thin line follows one target's reach from one way of running the model to the next, each a new search. The points
    are mean reaches, each with its share of the first. The table paired has the intervals.
  module: analysis.reach_figures
  needs: [cramming]
  given: several decodings of a growing search
stops:
  summary: What stopped the reaches.
  module: analysis.curve_tables
  needs: [cramming]
  given: a growing search
paired:
  summary: Paired differences and ratios of reaches.
  module: analysis.curve_tables
  needs: [cramming]
  given: two growing searches or models
typed_prompts:
  summary: The best typed prompt for each m.
  module: analysis.curve_tables
  needs: [cramming]
  given: a typed search
table2:
  summary: Each model's size, radius and angles.
  module: analysis.support
  needs: [support]
figure5:
  summary: The radius of the sampled states against prompt length, for every layer.
  notes: ""
  module: analysis.support
  needs: [support]
figure9:
  summary: Three upper bounds on the slope against the length of the sampled prompts.
  notes: ""
  module: analysis.support
  needs: [support]
upper_bounds:
  summary: Every upper bound on the slope.
  module: analysis.gap_tables
  needs: [support]
  uses: [cells]
overview:
  summary: What one vector reached, what the dimension law expects, and what counting allows.
  notes: >-
    A reach is the largest n50 / m of any search. The law and the bounds are for uniformly random
    tokens. The law is an estimate, which a search can pass.
  module: analysis.gap
  needs: [cramming, support]
table1:
  summary: Each bound over the measured slope.
  module: analysis.gap_tables
  needs: [cramming, support]
  uses: [cells]
gap:
  summary: The gap in bits on uniform targets.
  module: analysis.gap_tables
  needs: [cramming, support]
precision:
  summary: The bits that witnesses need.
  module: analysis.gap_tables
  needs: [cramming, support]
containment:
  summary: Whether the witnesses lie in the sets that the bounds count.
  module: analysis.gap_tables
  needs: [cramming, support]
figure1:
  summary: The plane through the final states of three prompts, which are numbered.
  notes: Each colour is the cell of one next token, and the large cells are labelled.
  module: analysis.cell_figures
  needs: [cells, support]
table3:
  summary: The five largest cells.
  module: analysis.cells
  needs: [cells, support]
cell_volumes:
  summary: Cell volumes, counted and sampled.
  module: analysis.cells
  needs: [cells, support]
figure10:
  summary: Cell volume against rank.
  notes: >-
    Counting stops at one hit. Importance sampling reaches far smaller cells, and its ranks are
    scaled up from the sampled tokens.
  module: analysis.cell_figures
  needs: [cells, support]
figure3:
  summary: The distribution of cell volumes and of its n-fold products.
  notes: The median product falls below 1 / P at the marked length.
  module: analysis.cell_figures
  needs: [cells, support]
figure11:
  summary: For each model, the length at which the median sequence's share of the prompts falls below one prompt in P, the number of prompts.
  notes: ""
  module: analysis.cell_figures
  needs: [cells, support]
figure4:
  summary: >-
    Exact copies of fresh strings after fine-tuning, with 95% intervals and fitted sigmoids.
  notes: At any length tested beyond the axis, no string was copied.
  module: analysis.copying
  needs: [copying]
copying:
  summary: Where copying fails.
  module: analysis.copying
  needs: [copying]
exact_count:
  summary: The number of different outputs of each length, over every prompt of one token.
  notes: There is no search and no sampling.
  module: analysis.census
  needs: [census]
census:
  summary: The exact number of outputs from one token.
  module: analysis.census
  needs: [census]
predicted:
  summary: Each target's measured reach against the reach that its surprisal predicts.
  notes: The line marks equal reaches, and a reach of 0 is drawn at 1.
  module: analysis.law
  needs: [law, cramming]
prediction_errors:
  summary: How far the predictions are from the measured reaches.
  module: analysis.law
  needs: [law, cramming]
knobs:
  summary: The mean reach of uniform targets when the prompt is restricted.
  notes: >-
    The count is an exact bound. The law is an estimate that knows only the free coordinates. Where
    the vectors' norm is limited, the paper's ball is its bound for that radius.
  module: analysis.law
  needs: [law]
limits:
  summary: Reach under each knob, beside the count and the law.
  module: analysis.law
  needs: [law]
ceiling:
  summary: The reach of uniform targets, beside the ceiling that the proofs put on it for any prompt.
  notes: >-
    Left, the share reached, on a log axis, where exponential decay is a straight line. Right, n50
    with 95% intervals. The ceiling holds for the share of all sequences, and a small sample
    scatters round it.
  module: analysis.proofs
  needs: [proofs, cramming]
  given: uniform targets
blocked:
  summary: How many tokens never win, or never by much.
  module: analysis.proofs
  needs: [proofs]
blocked_tokens:
  summary: Each token that can never lead by 1.
  module: analysis.proofs
  needs: [proofs]
exact_bounds:
  summary: The bounds on the exact support.
  module: analysis.proofs
  needs: [proofs, support]
held:
  summary: Whether each of the paper's claims held, in a word.
  module: report.conclusions
  needs: []
  uses: [cramming, support, cells, copying]
claims:
  summary: The paper's claims, by its own statistics and by stricter tests.
  module: report.verdicts
  needs: []
  uses: [cramming, support, cells, copying]
beside_published:
  summary: Each published number beside ours.
  module: report.published
  needs: []
  uses: [cramming, support, cells, copying]
