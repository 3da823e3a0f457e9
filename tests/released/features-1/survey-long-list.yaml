kind: survey
people: {file: people.csv, columns: [age, job], sample: 2}
questions:
  - {id: letter, text: Which letter?, options: [a, b, c, d, e, f, g, h, i, j, k, l, m, o, p, q, r, s]}
