# Hold a meeting that agrees a document, with any dissent on the record.
kind: discussion
title: Working from home

people:  # They are invented.
  - {name: Helen, job: head of sales, goals: everyone in the office four days a week}
  - {name: Raj, job: engineer who lives two hours away, goals: one office day a week at most}
  - {name: Sofia, job: support agent and single mother, goals: leaving by 3 pm for the school run}
  - {name: Ben, job: junior analyst in a noisy flat, goals: fixed days when seniors are in to learn from}

relationships:
  - {between: [Raj, Sofia], how: old friends}
asides: true  # After each round, someone whispers to someone they know.

topic: We need a policy on working from home. How many office days, and what hours?
rounds: 2

deliverable:
  name: policy
  fields:
    office_days:
      about: the days when everyone comes in
      options: [Monday, Tuesday, Wednesday, Thursday, Friday]
      many: 1-5
    core_hours: {about: when everyone must be reachable, words: 10}
    exceptions: {about: "what parents and long commuters may do, and who approves it", words: 30}
  revisions: 1  # If anyone votes against the draft, it is rewritten once.
