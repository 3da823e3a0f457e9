# Draw a demand curve, and find the price that earns most.
kind: experiment
title: What to charge for same-day delivery

people:
  file: customers.csv  # Invented people. Put your own CSV, TSV, Excel or JSON Lines file here.
  columns: [age, job, home, money, shopping]  # What the model is told.

product: Unlimited same-day grocery delivery.
prices: [$5 a month, $10 a month, $20 a month, $40 a month, $80 a month]
stated: true  # People name their limit. Without it, they say yes or no to each price.
cost: $2  # For each buyer. Without it, the best price is that of the most revenue.
reasons: 4  # How many are asked why.
by: [money]
