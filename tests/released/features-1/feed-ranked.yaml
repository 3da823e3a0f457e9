kind: feed
people: {file: people.csv, columns: [age, job], sample: 4}
news: [{id: library, text: The library is to close.}]
follows: 2
rounds: 4
ranking: shop.py:unshared_first
poll: [{id: trust, text: Do you trust the council?, options: [Yes, No]}]
interventions:
  - {at: round 2, announce: The council denies it.}
  - {at: round 3, whisper: I never go there.}
