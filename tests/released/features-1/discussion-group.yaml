kind: discussion
people: [{name: Ada, job: buyer, goals: spend less}, {name: Bo, job: driver}, {name: Cy, job: cashier}]
topic: Should the shop sell tea?
guide: [What would make it worth it?]
rounds: 6
asides: true
briefing: [{file: documents/returns.md, readers: [Ada]}]
relationships: [{between: [Ada, Bo], how: cousins}, {between: [Bo, Cy]}]
poll: [{id: sell, text: Should it?, options: [Yes, No]}]
claims: [Someone mentions the price.]
extract:
  needs: {each: speaker, fields: {problem: Their main problem}}
interventions:
  - {at: round 2, announce: The price has doubled.}
  - {when: Someone speaks., to: Bo, whisper: I need more sleep.}
  - {at: round 3, to: Cy, traits: {job: unemployed}}
