# Interview a panel, and again a month later, when they have only their memories to go on.
kind: discussion
format: interviews
title: Same-day delivery, a month on

people:
  file: customers.csv  # Invented people. Put your own CSV, TSV, Excel or JSON Lines file here.
  columns: [name, age, job, home, money, shopping]  # What the model is told.
  sample: 2

memory: true  # To go on from an earlier run instead: {carry: ../runs/follow-up}

topic: What is the worst part of getting your groceries?
guide:
  - Say you get a free month of same-day delivery. What would you order first?
  - What is the most that you would pay a month to keep that delivery?
follow_ups: 0

later:
  - after: a month
    ask:
      - What did you tell me you would order first, and how did that go?
      - It now costs $10 a month. How does that compare with what you said you would pay?
