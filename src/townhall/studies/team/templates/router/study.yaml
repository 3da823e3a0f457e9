# Split a request into tasks, give each to the expert that fits it, and put the answers together.
kind: team
title: Router

tasks:
  - {question: How many kilometres did Ana ride in all? The rides are in miles., answer: 96.56064}
  - {question: "How many days are there from 2025-03-14 to 2025-07-04, and so how many hours?", answer: 2688}

agents:
  - name: Router
    role: You answer by calling the expert that fits. Never work anything out yourself.
    strategy: {use: plan, max_steps: 3}
    temperature: 0
    max_tokens: 200
    max_steps: 3
    tools:
      - calculator
      - dates
      - units
      - {use: sql, tables: rides.csv}
      # - experts  # Sentiment, entities, summaries, images and speech, on the team's `files`.
      #              It needs: pip install torch transformers
