kind: survey
people: {file: people.csv, columns: [age, job], sample: 2}
memory: {carry: discussion-memory}
questions:
  - {id: change, text: Has anything changed since we spoke?}
