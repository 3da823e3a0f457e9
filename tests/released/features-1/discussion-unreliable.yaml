kind: discussion
people: [{name: Ada, job: buyer}, {name: Bo, job: driver}]
topic: Is tea better than coffee?
rounds: 20
asides: true
extract:
  summary: {fields: {verdict: What they decided}}
