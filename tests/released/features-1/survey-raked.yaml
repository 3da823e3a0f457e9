kind: survey
people:
  file: people.csv
  columns: [age, job, home]
  weight: weight
  where: {age: 20+}
  sample: 16
  rake: {home: {Rent: 50%, Own: 50%}}
observed: pilot.csv
drawn: evenly
questions:
  - {id: tea, text: Which tea?, options: [Green, Black]}
