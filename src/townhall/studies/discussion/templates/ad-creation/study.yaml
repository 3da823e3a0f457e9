# Have a team draft ads from your brief, and a panel test them, in one run.
kind: discussion
title: Ads for Basket

people:  # The team. They are invented.
  - {name: Iris, job: copywriter, style: dry wit and short words}
  - {name: Tomas, job: brand strategist, style: starts from how customers feel}

briefing: brief.txt  # Text, PDF or Word.
topic: We need an ad that gets people to try Basket. What should it promise?
rounds: 1  # Of talk, before people write.

deliverable:
  name: ad
  count: 4
  about: Use only facts from the brief.
  fields:
    headline: {words: 8}
    body: {words: 20}
  test:  # The settings of an experiment.
    people: {file: customers.csv, columns: [age, job, home, money, shopping], sample: 6}
    question: Would this ad make you try the service?
    reworded: Would you order from them after seeing this?
    reasons: 3
