kind: town
start: "08:00"
end: "11:00"
memory: false
people: [{name: Ada}, {name: Bo}]
places: [Bakery, Park]
news: [{id: bridge, text: The bridge is down., known_by: Ada, ask: Any news of the bridge?}]
