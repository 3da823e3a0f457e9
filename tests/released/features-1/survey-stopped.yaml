kind: survey
people: {file: people.csv, columns: [age, job], sample: 4}
questions:
  - {id: tea, text: Which tea?, options: [Green, Black]}
  - {id: why, text: Why?}
