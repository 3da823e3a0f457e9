kind: survey
people: {file: people.csv, columns: [age, job], sample: 6}
questions:
  - {id: tea, text: Which tea?, options: [Green, Black]}
  - {id: secret, text: What is your secret?}
  - {id: why, text: Why?}
