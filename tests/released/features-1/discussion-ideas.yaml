kind: discussion
people: [{name: Ada, job: buyer}, {name: Bo, job: driver}]
topic: How could the shop waste less?
rounds: 4
deliverable: {name: idea, about: It must be cheap., count: 8, fields: {title: A short name}, test: {reasons: 0}}
