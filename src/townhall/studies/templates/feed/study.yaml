# A message spreads over a small social network. People are polled before and after.
kind: feed
title: A petition to close the high street to cars

people:
  file: customers.csv  # Invented people. Put your own table here, or {population: us-adults, sample: 200}.
  columns: [name, age, job, home]  # What the model is told.
  sample: 12

follows: 4  # How many each follows. Or a file with a row for each follower and whom they follow.
ranking: newest  # Or popular, random, or a function of your own.
rounds: 4

news:
  - id: petition  # A post that has this word passes the news on.
    text: A child was hit by a van on the high street yesterday. Please sign the petition to close it to cars.

poll:
  - {id: close, text: Should the high street be closed to cars?, options: [Yes, No]}
