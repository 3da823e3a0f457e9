kind: backtest
people: {file: people.csv, columns: [age, job, home], sample: 2}
observed: truth.csv
represents: Tea drinkers
questions:
  - {id: tea, text: Which tea?, options: [Green, Black]}
  - {id: milk, text: With milk?, options: [Yes, No]}
  - {id: sugar, text: With sugar?, options: [Yes, No]}
