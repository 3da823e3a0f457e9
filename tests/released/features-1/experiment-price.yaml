kind: experiment
people: {file: people.csv, columns: [age, job], sample: 3}
product: A box of tea.
prices: [$5, $10]
cost: $2
reasons: 1
