kind: pitch
product: tea
people:
  - {name: Ana, job: nurse}
  - {name: Ben, job: chef}
  - {name: Cleo, job: student}
