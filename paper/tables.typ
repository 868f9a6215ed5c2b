// How a table's cells are laid out.

// A hidden name keeps its room. Otherwise showing it would move the page breaks that decide it.
#let at-top-of-page(name) = context {
  let (above, own) = query(selector(<row>).before(here())).slice(-2)
  if above.location().page() != own.location().page() { name } else { hide(name) }
}

// A row leaves out the leading names that it shares with the row above on its page.
#let without-repeats(header, rows) = {
  let names = header.position(title => title not in ("claim", "test", "model", "targets"))
  for (row, above) in rows.zip(((none,) * header.len(), ..rows)) {
    let same = range(names + 1).find(i => i == names or row.at(i) != above.at(i))
    let (first, ..rest) = row.slice(0, same).map(at-top-of-page) + row.slice(same)
    (([#metadata(none)<row>#first], ..rest),)
  }
}

#let side-margin = 1.8cm
#let cell-inset = 4pt

// Typst narrows the columns of a wide table evenly, until words overlap. Here the room goes first to
// each column's longest word, then to values with intervals, then to short cells, and then to the rest.
#let column-widths(header, rows) = {
  let found(pattern, texts) = texts.map(each => each.matches(regex(pattern))).flatten().map(m => m.text)
  let words = found.with("\\S{1,23}")
  let estimates = found.with("\\S{1,9} \\[[^\\]]{1,20}\\]")
  let width(texts) = calc.max(..texts.dedup().map(each => measure(each).width)) + 2 * cell-inset + 0.1pt
  let by-column = header.enumerate().map(((i, title)) => {
    let cells = rows.map(row => row.at(i))
    let if-short(limit) = if cells.all(cell => cell.clusters().len() <= limit) { cells } else { () }
    let least = words((title,)).map(strong) + words(cells)
    let better = least + estimates(cells) + if-short(8)
    (least, better, better + if-short(24), (strong(title), ..cells)).map(width)
  })
  let (room, fitting) = (page.width - 2 * side-margin, (0pt,) * header.len())
  for wanted in range(4).map(step => by-column.map(widths => widths.at(step))) {
    if wanted.sum() > room {
      let share = (room - fitting.sum()) / (wanted.sum() - fitting.sum())
      return fitting.zip(wanted).map(((narrow, wide)) => narrow + share * (wide - narrow))
    }
    fitting = wanted
  }
  fitting
}

#let cells-of(header, rows) = {
  set text(if header.len() > 7 { 7.5pt } else { 8.5pt }, hyphenate: false)
  set par(justify: false)
  set align(left)
  // A long name without hyphens may break after any letter, so that it stays in its column.
  show regex("[^\\s-]{24,}"): word => word.text.clusters().map(box).join(h(0pt))
  context align(center, table(
    columns: column-widths(header, rows),
    align: left,
    stroke: (x, y) => (bottom: if y == 0 { 0.6pt } else { 0.3pt + luma(210) }),
    inset: (x: cell-inset, y: 3pt),
    table.header(..header.map(strong)),
    ..without-repeats(header, rows).flatten().map(cell => table.cell(breakable: false, cell)),
  ))
}
