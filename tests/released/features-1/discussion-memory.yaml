kind: discussion
format: interviews
people: {file: people.csv, columns: [age, job], sample: 2}
memory: {consolidate_every: 3, reflect_every: 2, knows: [documents/hours.txt, red.png]}
topic: What do you spend on tea?
guide: [Where do you buy it?]
follow_ups: 3
later: [{after: a month, ask: Is it still so?}]
