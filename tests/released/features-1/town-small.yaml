kind: town
start: "08:00"
end: "12:00"
people: [{name: Ada}, {name: Bo}]
places: [{name: Bakery, works: [Ada, Bo], objects: {oven: hot}}]
relationships: [{between: [Ada, Bo]}]
strategy: chain_of_thought
