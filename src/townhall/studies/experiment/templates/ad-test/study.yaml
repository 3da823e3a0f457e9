# Test ads against each other, and learn which wins, with whom and why.
kind: experiment
title: Three ads for same-day grocery delivery

people:
  file: customers.csv  # Invented people. Put your own CSV, TSV, Excel or JSON Lines file here.
  columns: [age, job, home, money, shopping]  # What the model is told.
  sample: 8

design: paired  # Or monadic, to rate each alone; or maxdiff, for a long list.
stimuli:  # For a picture, write {image: ad.png}, and choose a model that can see.
  time: Get your Saturday back. Groceries at your door in two hours.
  money: Free grocery delivery for a month, and $20 off your first order.
  fresh: Picked by local farmers this morning. On your table tonight.

question: Which ad would make you try the service?
reworded: Which ad speaks to you more?  # To see whether the winner holds.
reasons: 4  # How many are asked why.
by: [money]

# history: past-tests.csv  # Real results to learn from: test, headline, impressions, clicks.
