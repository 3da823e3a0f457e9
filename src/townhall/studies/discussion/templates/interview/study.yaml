# Interview people one by one with follow-up questions, and get a record of each.
kind: discussion
format: interviews
title: How people get their groceries

people:
  file: customers.csv  # Invented people. Put your own CSV, TSV, Excel or JSON Lines file here.
  columns: [name, age, job, home, money, shopping]  # What the model is told.
  sample: 3

topic: Tell me about the last time getting groceries was a pain.
guide:  # Asked next, word for word.
  - How would you feel about paying $10 a month for same-day delivery?
follow_ups: 1  # After each question, on what they just said.

extract:
  needs:
    each: speaker
    fields:
      problem: {about: their main problem with getting groceries, words: 12}
      would_pay: [yes, no, unsure]

claims:  # Each is judged with a probability.
  - Someone says that $10 a month is too much.
  - Someone complains about parking.
