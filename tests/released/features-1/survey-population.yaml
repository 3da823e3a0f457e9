kind: survey
people:
  population: us-adults
  columns: [age, sex, home]
  sample: 4
  quotas: {home: {Rent: 50%, Own: 50%}}
  fragments: [{traits: {manner: [Reads the small print]}, share: 50%}]
strategy: chain_of_thought
questions:
  - {id: tea, text: Which tea?, options: [Green, Black]}
  - {id: why, text: Why?}
interventions:
  - {at: why, announce: Tea is now free.}
  - {at: why, whisper: I am thirsty.}
