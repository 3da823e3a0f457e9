kind: survey
people: {file: people.csv, columns: [age, job], sample: 2}
questions:
  - {id: tea, text: Which tea?, options: [Green, Black]}
  - {id: cups, type: number, text: How many cups a day?}
  - {id: why, text: Why?}
