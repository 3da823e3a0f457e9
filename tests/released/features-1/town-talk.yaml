kind: town
start: "08:00"
end: "14:00"
days: 2
meetings: 2
memory: {reflect_every: 4}
people:
  - {name: Ada, job: baker, goals: get everyone to her party}
  - {name: Bo, job: postman}
  - {name: Cy, job: teacher}
places:
  - {name: Bakery, position: [0, 0], works: Ada, objects: {oven: hot}}
  - {name: Park, position: [5, 5], objects: {bench: free}}
  - {name: Mill House, lives: [Bo, Cy]}
relationships: [{between: [Ada, Bo], how: cousins}]
news:
  - {id: party, text: Ada is giving a party at the Park at 1 pm., known_by: Ada, place: Park, at: 1 pm}
interventions:
  - {at: "10:00", objects: {oven: on fire}}
  - {at: "11:00", to: Bo, whisper: I should be kinder.}
  - {at: day 2 09:00, announce: A storm is coming.}
