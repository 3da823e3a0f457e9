# Five residents live through a morning, and word of a picnic gets round. The quick way to try a town.
kind: town
title: A morning in Little Marrow

start: "08:00"
end: "14:00"
meetings: 3  # The most that each resident has in a day.
memory: {reflect_every: 3}  # They draw a conclusion after every three things that they note.

people:  # Invented. Any table or population will do.
  - {name: Odile, age: 58, job: baker, manner: warm and bossy, goals: get the whole village to her picnic}
  - {name: Bram, age: 66, job: retired postman, manner: a cheerful gossip}
  - {name: Suki, age: 31, job: dog walker, manner: brisk and always late}
  - {name: Tobias, age: 44, job: shopkeeper, manner: gloomy and dry}
  - {name: Wren, age: 23, job: painter who is new here, manner: shy}

places:  # `position` is on a map, in minutes of walking. Whoever lives nowhere gets a home.
  - {name: Bakery, position: [0, 0], works: Odile, objects: {counter: full of loaves}, rooms: {kitchen: {oven: hot}}}
  - {name: Village Shop, position: [8, 3], works: Tobias, objects: {noticeboard: bare}}
  - {name: Duck Pond, position: [2, 10], objects: {bench: free}}

relationships:
  - {between: [Odile, Bram], how: old friends}
  - {between: [Suki, Tobias], how: cousins}

news:
  - id: picnic
    text: Odile is giving a picnic at the Duck Pond at 1 pm today, and everyone is invited.
    known_by: Odile
    words: [picnic, gathering, get-together]  # A line with one of these passes it on. Default: the id.
    ask: Have you heard of anyone giving a picnic today?
    place: Duck Pond  # With these two, the report counts who came.
    at: "13:00"
