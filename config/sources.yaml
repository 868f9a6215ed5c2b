# Target sources that `sources:` can name. Paths are relative to this folder.
# The authors' texts: the first rows of the chunks of Kuratov et al., each from its middle sentence.
- name: pg19
  label: PG19
  dataset: yurakuratov/pg19_valid_1k_chunks
  revision: main
  from_middle: true
- name: pg19-books
  label: PG19
  dataset: emozilla/pg19
  revision: c021754c8e01c5b1cc83a1f549c1f97fbbb756b8
  # Naming the file avoids downloading the 11 GB train split.
  data_files: data/validation-00000-of-00001-0f92e2337f79aeac.parquet
# Excerpts of twelve books of PG19, from Project Gutenberg by way of GITenberg.
- name: pg19-excerpts
  label: PG19 excerpts
  manifest: manifests/books.tsv
- name: prose
  label: model-written prose
  path: prose
- name: long-prose
  label: long model-written prose
  path: long-prose
  from_start: true
- name: random
  label: random tokens
  kind: random
- name: words
  label: random words
  kind: words
  # The authors' list: the first 100,000 words of GloVe (Pennington, Socher and Manning).
  url: https://raw.githubusercontent.com/mario-michelessa/transformers_accessibility/d82cea15252559245ea99c3c4642e0b08b0657d8/cramming/data/vocab_100k.txt
  sha256: e52a405502a79f6c6fd70f1ba18818775001af8485088b8fc018cd645e28570e
