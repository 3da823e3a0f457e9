# Hold a moderated focus group, and get its themes, quotes and votes.
kind: discussion
title: Same-day grocery delivery

people:
  file: customers.csv  # Invented people. Put your own CSV, TSV, Excel or JSON Lines file here.
  columns: [name, age, job, home, money, shopping]  # What the model is told.
  sample: 4

topic: Would you pay $10 a month for same-day grocery delivery?
guide:  # The moderator asks these next, word for word, and then questions of its own.
  - What would have to be true for it to be worth it?
rounds: 3  # Everyone speaks once a round.

poll:  # In private, before the talk and after it.
  - {id: pay, text: Would you pay $10 a month for it?, options: [Yes, No]}
