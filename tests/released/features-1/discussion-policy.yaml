kind: discussion
people: [{name: Ada, job: buyer}, {name: Bo, job: driver}]
topic: When should the shop open?
rounds: 1
strategy: critique
deliverable: {name: policy, fields: {rule: The rule}, revisions: 2}
