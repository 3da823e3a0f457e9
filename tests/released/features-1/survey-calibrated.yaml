kind: survey
people: {file: people.csv, columns: [age, job, home]}
observed: pilot.csv
by: [home]
questions:
  - {id: tea, text: Which tea?, options: [Green, Black]}
  - {id: rating, text: How good is it?, scale: 1-5}
  - {id: cups, type: number, text: How many cups a day?, min: 0}
  - {id: snacks, type: multi, text: What goes with it?, options: [Cake, Fruit]}
