// Everything about the run comes from facts.json, as strings that Typst never reads as markup.
#import "tables.typ": cells-of, side-margin

#let facts = json("facts.json")
#let settings = facts.settings
#let products = facts.products
#let ran(stage) = stage in settings.stages
#let listed(items) = items.map(str).join(", ", last: " and ")

// A sentence stands only if the run has its numbers.
#let given(name, sentence) = if name in facts.numbers { sentence(facts.numbers.at(name)) }

#let layout-of(title, body) = {
  set document(title: title, date: none)
  set page(paper: "a4", margin: (x: side-margin, y: 2cm), numbering: "1")
  set page(header: if facts.unfinished != none { align(right, text(9pt)[*PARTIAL REPORT*]) })
  set text(10pt, font: ("Libertinus Serif", "DejaVu Sans"))
  set par(justify: true, spacing: 0.9em)
  set heading(numbering: "1")
  show heading: set text(12pt)
  show figure: set block(above: 1.4em, below: 1.4em)
  show figure.caption: caption => block(sticky: true, width: 100%, align(left, text(9pt)[
    *#caption.supplement #context caption.counter.display().* #caption.body
  ]))
  show figure.where(kind: table): set figure.caption(position: top)

  align(center, text(19pt, weight: "bold", title))
  if facts.unfinished != none {
    block(fill: luma(240), inset: 8pt, width: 100%)[
      *This report is partial:* it holds what had finished.
      #if facts.unfinished.len() > 0 [
        Missing, and not counted as failures:
        #text(8.5pt, list(..facts.unfinished))
      ] else [Every measurement had.]
    ]
  }
  body
}

#let rows-of(name) = products.at(name, default: (:)).at("grid", default: ((),)).len() - 1

// The targets named after a figure or table of the paper say which.
#let origin-of(name) = {
  let numbered = name.match(regex("^(figure|table)(\d+)$"))
  if numbered != none and facts.conclusion != none {
    let (kind, number) = numbered.captures
    [ It corresponds to the paper's #(figure: "Figure", table: "Table").at(kind) #number.]
  }
}

#let picture(path, caption, tallest) = figure(
  layout(area => {
    let size = measure(image(path))
    image(path, width: size.width * calc.min(1, area.width / size.width, tallest / size.height))
  }),
  kind: image,
  caption: caption,
)

// A figure or table, if the run has it.
#let show-product(name, tallest: 10.5cm) = if name in products {
  let product = products.at(name)
  let caption = [#product.caption#origin-of(name)]
  if "grid" in product {
    let (header, ..rows) = product.grid
    show figure: set block(breakable: rows.len() > 12)
    [#figure(cells-of(header, rows), kind: table, caption: caption)#label(name)]
  } else [#picture("figures/" + name + ".pdf", caption, tallest)#label(name)]
}

#let see(name) = if name in products [ (#ref(label(name)))]

#let about-the-run = block(stroke: 0.5pt + luma(160), inset: 8pt, width: 100%, breakable: false, text(9pt)[
  *Models:* #listed(facts.models).
  *Hardware:* #listed(facts.devices)\; #facts.measurements measurements took #facts.hours job-hours.
  *Software:* #listed(facts.versions). *Seed:* #settings.seed. *Stages:* #listed(settings.stages).
  #if ran("cramming") [
    *Targets:* #facts.targets per curve, from #listed(facts.sources). *Steps:*
    #listed(facts.steps.pairs().map(((name, steps)) => steps + " for " + name)).
    *Versions of the searches:* #facts.search_versions.join("; ").
    *Decoding:* #facts.decoding.join("; ").
    #if facts.framing != "" [*Round each prompt:* #facts.framing.]
  ]
])
