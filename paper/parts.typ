// Everything about the run comes from facts.json, as strings that Typst never reads as markup.
#let facts = json("facts.json")
#let settings = facts.settings
#let ran(stage) = stage in settings.stages
#let listed(items) = items.map(str).join(", ", last: " and ")

#let notice(words) = block(fill: luma(240), inset: 8pt, width: 100%, words)

#let points(title, sentences, otherwise) = if sentences.len() > 0 or otherwise != none {
  block(below: 0.6em, sticky: true, strong(title))
  set text(10pt)
  if sentences.len() > 0 { list(..sentences) } else { otherwise }
}

// Figures and tables keep the paper's numbers. Our additions carry their file's name.
#let title-of(name) = {
  let numbered = name.match(regex("^(figure|table)(\d+)$"))
  if numbered == none { name.replace("_", " ").replace(regex("^[a-m,o-z]"), m => upper(m.text)) } else {
    (figure: "Figure ", table: "Table ").at(numbered.captures.first()) + numbered.captures.last()
  }
}

#let caption(title, words) = text(9pt)[*#title.* #words]

#let picture(path, title, words, tallest: 22.5cm) = block(breakable: false, width: 100%, above: 1.4em, below: 1.4em)[
  #layout(area => {
    let size = measure(image(path))
    let scale = calc.min(1, area.width / size.width, tallest / size.height)
    align(center, image(path, width: scale * size.width))
  })
  #caption(title, words)
]

#let show-figure(name) = if name in facts.repeats {
  let same = [In this run it is the same as #title-of(facts.repeats.at(name)).]
  block(caption(title-of(name), [#facts.figures.at(name) #same]))
} else if name in facts.figures {
  picture("figures/" + name + ".pdf", title-of(name), facts.figures.at(name))
}

#let at-top-of-page(name) = context {
  let (above, own) = query(selector(<row>).before(here())).slice(-2)
  if above.location().page() != own.location().page() { name }
}

// A row leaves out the leading names that it shares with the row above on its page.
#let without-repeats(header, rows) = {
  let names = header.position(title => title not in ("claim", "model", "targets"))
  for (row, above) in rows.zip(((none,) * header.len(), ..rows)) {
    let same = range(names + 1).find(i => i == names or row.at(i) != above.at(i))
    let (first, ..rest) = row.slice(0, same).map(at-top-of-page) + row.slice(same)
    (([#metadata(none)<row>#first], ..rest),)
  }
}

#let whole-table(name, columns: auto) = {
  let (header, ..rows) = facts.tables.at(name).grid
  if rows.len() > 0 { rows = without-repeats(header, rows) }
  block(breakable: rows.len() > 12, width: 100%, above: 1.4em, below: 1.4em, {
    block(sticky: true, caption(title-of(name), facts.tables.at(name).caption))
    set text(8.5pt, hyphenate: false)
    set par(justify: false)
    // A long name without hyphens may break after any letter, so that it stays in its column.
    show regex("[^\\s-]{24,}"): word => word.text.clusters().map(box).join(h(0pt))
    table(
      columns: if columns == auto { header.len() } else { columns },
      stroke: (x, y) => (bottom: if y == 0 { 0.6pt } else { 0.3pt + luma(210) }),
      inset: (x: 4pt, y: 3.5pt),
      table.header(..header.map(strong)),
      ..rows.flatten().map(cell => table.cell(breakable: false, cell)),
    )
  })
}

#let long-tables = facts.tables.keys().filter(name => facts.tables.at(name).grid.len() > 40)

#let show-table(name, columns: auto) = if name in long-tables {
  block(caption(title-of(name), [This table is long, and stands at the end.]))
} else if name in facts.tables {
  whole-table(name, columns: columns)
}

#let show-stage(stage) = {
  if not ran(stage) {
    notice[*Missing from this run.* It has no results of the #raw(stage) stage, so what needs them is left out.]
  }
  for name in facts.sections.at(stage) {
    show-figure(name)
    show-table(name)
  }
}
