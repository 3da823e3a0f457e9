kind: survey
people: {file: people.csv, columns: [age, job], sample: 3}
questions:
  - {id: tea, text: Which tea?, options: [Green, Black]}
