# Correct a simulated survey with a small sample of real answers.
kind: survey
title: Same-day delivery (an example, with a made-up pilot)

people:
  file: shoppers.csv  # Invented people. Put your own list here, with a column `id`, or name its `key`.

# Ask a RANDOM few of those people for real, and put their answers here: `id`, then a column for
# each question. The answers in this file are made up, to show the layout.
observed: pilot.csv

questions:
  - id: priority
    text: What matters most when you buy groceries?
    options: [Low prices, Quality, Saving time]
  - id: subscribe
    text: Would you pay $10 a month for same-day grocery delivery?
    options: [Yes, No]
  - id: online
    text: How often do you order groceries online?
    options: [Often, Sometimes, Never]
    ordinal: true

by: [money]
