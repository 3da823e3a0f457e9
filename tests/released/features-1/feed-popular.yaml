kind: feed
people: {file: people.csv, columns: [age], sample: 12}
news: [{id: library, text: The library is to close.}]
follows: 2
rounds: 3
ranking: popular
interventions: [{at: round 1, whisper: I never go there.}]
