kind: discussion
format: interviews
people: [{name: Ada}]
memory: {consolidate_every: 1, reflect_every: 0, recall: 8}
topic: When is the tea shop shut?
follow_ups: 3
later: [{after: a week, ask: On which day is the tea shop only ever shut?}]
