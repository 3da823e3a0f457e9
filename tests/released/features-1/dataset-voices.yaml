kind: dataset
people: [{age: 30}]
task: A note to a tea shop.
subjects: [Price, Taste]
records: 24
fields: {note: What they write}
