// Everything about the run comes from facts.json, as strings that Typst never reads as markup.
#let facts = json("facts.json")
#let settings = facts.settings
#let ran(stage) = stage in settings.stages
#let has-several-models = facts.cramming_models.len() > 1
#let listed(items) = items.map(str).join(", ", last: " and ")

#let notice(words) = block(fill: luma(240), inset: 8pt, width: 100%, words)

// An interval, or a value of m, stays on one line.
#let unbroken(words) = {
  show regex("\\[[^\\]]{1,24}\\]|m = \\d+"): box
  words
}
#let prose(sentences) = unbroken(sentences.join(" "))
#let points(title, sentences, otherwise) = if sentences.len() > 0 or otherwise != none {
  let (first, ..rest) = if sentences.len() > 0 { sentences } else { (otherwise,) }
  par[*#title.* #unbroken(first)]
  for sentence in rest { par(unbroken(sentence)) }
}

// Figures and tables keep the paper's numbers. Our additions carry their file's name.
#let title-of(name) = {
  let numbered = name.match(regex("^(figure|table)(\d+)$"))
  if name == "figure8" { "Figures 7 and 8" } else if numbered == none { name.replace("_", " ").replace(regex("^[a-m,o-z]"), m => upper(m.text)) } else {
    (figure: "Figure ", table: "Table ").at(numbered.captures.first()) + numbered.captures.last()
  }
}

#let caption(title, words) = text(9pt)[*#title.* #words]

// A figure that floats lets text fill the page round it.
// A compact one shrinks so that two fit on a page, as far as its letters stay legible.
#let picture(path, title, words, tallest: 20cm, floats: true, compact: false) = {
  let whole = block(breakable: false, width: 100%, above: 1.4em, below: 1.4em)[
    #layout(area => {
      let size = measure(image(path))
      let largest = if compact { calc.clamp(10.8cm / size.height, 0.7, 0.85) } else { 1 }
      let scale = calc.min(largest, area.width / size.width, tallest / size.height)
      align(center, image(path, width: scale * size.width))
    })
    #align(left, caption(title, words))
  ]
  if floats { place(auto, float: true, clearance: 1.2em, pad(y: 0.3em, whole)) } else { whole }
}

#let show-figure(name, ..options) = if name in facts.figures {
  picture("figures/" + name + ".pdf", title-of(name), facts.figures.at(name), ..options)
}

// A hidden name keeps its room. Otherwise showing it would move the page breaks that decide it.
#let at-top-of-page(name) = context {
  let (above, own) = query(selector(<row>).before(here())).slice(-2)
  if above.location().page() != own.location().page() { name } else { hide(name) }
}

// A row leaves out the leading names that it shares with the row above on its page.
#let without-repeats(header, rows) = {
  let names = header.position(title => title not in ("claim", "published", "model", "targets"))
  for (row, above) in rows.zip(((none,) * header.len(), ..rows)) {
    let same = range(names + 1).find(i => i == names or row.at(i) != above.at(i))
    let (first, ..rest) = row.slice(0, same).map(at-top-of-page) + row.slice(same)
    (([#metadata(none)<row>#first], ..rest),)
  }
}

#let side-margin = 1.8cm
#let cell-inset = 4pt

// Typst narrows the columns of a wide table evenly, until words overlap. Here the room goes first to
// each column's longest word, then to short cells and to values with intervals, and then to the rest.
#let column-widths(header, rows) = {
  let found(pattern, texts) = texts.map(each => each.matches(regex(pattern))).flatten().map(m => m.text)
  let words = found.with("\\S{1,23}")
  let estimates = found.with("\\S{1,9} \\[[^\\]]{1,20}\\]")
  let width(texts) = calc.max(..texts.dedup().map(each => measure(each).width)) + 2 * cell-inset + 0.1pt
  let by-column = header.enumerate().map(((i, title)) => {
    let cells = rows.map(row => row.at(i))
    let is-short = cells.all(cell => cell.clusters().len() <= 24)
    let least = words((title,)).map(strong) + words(cells)
    let better = least + if is-short { cells } else { estimates(cells) }
    (least, better, (strong(title), ..cells)).map(width)
  })
  let (room, fitting) = (page.width - 2 * side-margin, (0pt,) * header.len())
  for wanted in range(3).map(step => by-column.map(widths => widths.at(step))) {
    if wanted.sum() > room {
      let share = (room - fitting.sum()) / (wanted.sum() - fitting.sum())
      return fitting.zip(wanted).map(((narrow, wide)) => narrow + share * (wide - narrow))
    }
    fitting = wanted
  }
  fitting
}

// A claim and its rule share a column, since a page is too narrow for both.
#let grid-of(name) = {
  let grid = facts.tables.at(name).grid
  if name != "claims" { return grid }
  let ((_, _, ..header), ..rows) = grid
  (("claim, and its rule", ..header), ..rows.map(((claim, rule, ..rest)) => (claim + ": " + rule + ".", ..rest)))
}

#let whole-table(name) = {
  let (header, ..rows) = grid-of(name)
  block(breakable: rows.len() > 10, width: 100%, above: 1.4em, below: 1.4em, {
    block(sticky: true, caption(title-of(name), facts.tables.at(name).caption))
    set text(if header.len() > 10 { 7.5pt } else { 8.5pt }, hyphenate: false)
    set par(justify: false)
    // A long name without hyphens may break after any letter, so that it stays in its column.
    show regex("[^\\s-]{24,}"): word => word.text.clusters().map(box).join(h(0pt))
    context table(
      columns: column-widths(header, rows),
      stroke: (x, y) => (bottom: if y == 0 { 0.6pt } else { 0.3pt + luma(210) }),
      inset: (x: cell-inset, y: 3.5pt),
      table.header(..header.map(strong)),
      ..without-repeats(header, rows).flatten().map(cell => table.cell(breakable: false, cell)),
    )
  })
}

// The paper itself takes these, as long as a table is short. The appendix has all the others.
#let rows-of(name) = if name in facts.tables { facts.tables.at(name).grid.len() - 1 } else { 0 }
#let main-figures = ("overview", "figure2", "figure8", "predicted", "knobs", "figure4")
#let main-tables = ("claims", "beside_published", "gap").filter(name => rows-of(name) in range(1, 15))
#let long-tables = facts.tables.keys().filter(name => rows-of(name) >= 40)

#let main-table(name) = if name in main-tables { whole-table(name) } else if rows-of(name) > 0 {
  par[The table “#title-of(name)” is long, and stands in the appendix.]
}

// Figure 8 holds every line of Figure 7. With a single model, its claims are those of the run, and
// Figure 11 is the right half of Figure 3.
#let repeats = {
  ("figure7",)
  if facts.models.len() == 1 { ("claims_by_model",) }
  if facts.cells_models.len() == 1 { ("figure11",) }
}
#let is-section-table(name) = rows-of(name) > 0 and name not in main-tables + long-tables + repeats
#let show-stage(stage) = {
  let names = facts.sections.at(stage)
  for name in names.filter(is-section-table) { whole-table(name) }
  // A floating figure could land within a long table, or in a later section.
  for name in names.filter(name => name not in main-figures + repeats) {
    show-figure(name, floats: false, compact: true)
  }
}
