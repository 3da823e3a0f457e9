kind: discussion
people: [{name: Ada}, {name: Bo}, {name: Cy}, {name: Di}, {name: Ed}, {name: Flo}]
topic: What should our sign say?
rounds: 1
deliverable: {name: slogan, count: 2, fields: {words: The slogan}, test: {reasons: 0}}
