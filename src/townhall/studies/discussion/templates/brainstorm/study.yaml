# Brainstorm distinct ideas, and have the group rank them.
kind: discussion
title: A new service for our grocery store

people:
  file: customers.csv  # Invented people. Put your own CSV, TSV, Excel or JSON Lines file here.
  columns: [name, age, job, home, shopping]  # What the model is told.
  sample: 4

topic: What new service should a local grocery store offer, that the big chains do not?
rounds: 1  # Of talk, before people write.

deliverable:
  name: idea
  count: 6
  fields:
    title: {about: a plain name for it, words: 6}
    how: {about: exactly how it works, words: 25}
