kind: survey
people: {file: people.csv, columns: [age, job, home], weight: weight, sample: 8}
language: Spanish
by: [home]
questions:
  - {id: shop, text: Where do you buy tea?, options: [Online, Market, Other]}
  - id: rate
    text: How would you rate {shop} on this?
    only_if: {shop: not Other}
    rows: [Price, Choice]
    scale: 1-5
    labels: [Very poor, Excellent]
  - {id: agree, text: Tea is good., options: [Agree, Neutral, Disagree], ordinal: true, best: Agree}
  - {id: uses, type: multi, text: Which do you own?, options: [Pot, Kettle, None of these]}
  - {id: wants, type: rank, text: What matters?, options: [Price, Taste, Speed]}
  - {id: spend, type: number, text: How much do you spend a week?, min: 0, max: 50}
  - {id: nps, type: nps, text: How likely are you to recommend your shop?}
  - {id: why, text: Why?, sees: [shop]}
  - {id: wish, text: What would you change?, themes: [Price, Taste], sees: none}
