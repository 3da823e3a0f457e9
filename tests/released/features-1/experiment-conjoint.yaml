kind: experiment
people: {file: people.csv, columns: [age, job], sample: 3}
product: A box of tea.
attributes: {leaf: [Green, Black], price: [$5, $10]}
shown: 2
tasks: 3
reasons: 0
