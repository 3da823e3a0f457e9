# A day in a town of 25, where one resident plans a party and another stands for mayor.
kind: town
title: A day in Saltby

start: "07:00"
end: "21:00"
days: 1
meetings: 4  # The most that each resident has in a day.

people:
  file: residents.csv  # Invented people. Any table or population will do.
  columns: [name, age, job, manner, goals]  # What the model is told.

places:  # `position` is on a map, in minutes of walking. Whoever lives nowhere gets a home.
  - name: Lantern Café
    position: [0, 0]
    works: [Ines, Milo]
    objects: {coffee machine: on, tables: clean}
    rooms: {kitchen: {oven: off}}
  - name: Corner Grocery
    position: [6, -5]
    works: [Farid, Noor]
    objects: {shelves: half empty}
    rooms: {storeroom: {freezer: humming}}
  - {name: Harbour, position: [-14, -6], works: [Gus, Petra, Yusuf], objects: {ferry: moored, nets: torn}}
  - {name: Library, position: [5, 7], works: [Edwin], objects: {noticeboard: bare}, rooms: {archive: {old maps: unsorted}}}
  - {name: School, position: [15, 4], works: [Hana, Rafael], objects: {blackboard: blank}}
  - {name: Clinic, position: [12, -11], works: [Amara, Jonas], objects: {waiting list: long}}
  - {name: Willow Park, position: [-5, 9], works: [Tilda], objects: {flower beds: dry, bandstand: empty}}
  - {name: Anchor Pub, position: [-8, -1], works: [Conor], objects: {piano: closed}, rooms: {cellar: {barrels: low}}}
  - {name: Flat over the grocery, position: [8, -6], lives: [Farid, Noor]}
  - {name: Gull Cottage, position: [-17, 2], lives: [Gus, Mabel]}
  - {name: Rope Lane, position: [-2, -12], lives: [Milo, Zadie, Kenji]}
  - {name: Hill House, position: [13, 14], lives: [Amara, Rafael]}
  - {name: The almshouses, position: [1, 16], lives: [Otto, Winnie]}

relationships:
  - {between: [Farid, Noor], how: married}
  - {between: [Gus, Mabel], how: married}
  - {between: [Amara, Rafael], how: married}
  - {between: [Ines, Hana, Petra, Lucia, Tilda], how: old school friends}
  - {between: [Dolores, Otto, Winnie, Mabel, Edwin], how: in the same choir}
  - {between: [Conor, Gus, Yusuf, Barnaby, Jonas], how: on the darts team}
  - {between: [Dolores, Victor], how: old rivals}
  - {between: [Zadie, Sefa, Kenji, Priya], how: friends}
  - {between: [Victor, Barnaby, Farid], how: card partners}

news:
  - id: party
    text: Ines is throwing a party at the Lantern Café at 6 pm today, and everyone is invited.
    known_by: Ines
    words: [party, bash, gathering, get-together]  # A line with one of these passes it on. Default: the id.
    ask: Have you heard of anyone throwing a party today?
    place: Lantern Café  # With these, the report counts who came.
    at: "18:00"
    until: "20:00"
  - id: mayor
    text: Dolores is running for mayor, and promises to repair the sea wall.
    known_by: Dolores
    ask: Have you heard of anyone running for mayor?

# interventions:
#   - {at: "12:00", objects: {Lantern Café/oven: on fire}}
#   - {when: {says: mayor}, to: Victor, whisper: I should run for mayor myself.}
