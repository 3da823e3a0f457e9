kind: character
people: [{name: Ada, age: 40}]
