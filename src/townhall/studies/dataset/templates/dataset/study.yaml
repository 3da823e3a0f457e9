# Generate varied, labelled records in a shape that you state, as CSV and JSON Lines.
kind: dataset
title: Support tickets

people:  # The writers.
  population: us-adults
  columns: [age, sex, education]
  sample: 12

task: A customer's message to the support desk of a grocery delivery service.
records: 12
fields:
  category: [delivery, billing, product quality]  # A list is the options.
  message: {about: what the customer writes, words: 30}

quotas:  # Dealt out by code, so they are met exactly.
  category: {delivery: 50%, billing: 25%, product quality: 25%}
