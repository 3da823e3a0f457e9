# Answer questions from a folder of documents, with citations that are checked.
kind: team
title: Questions about the tool library

agents:
  - name: Reader
    role: Answer in as few words as you can, such as a name, a number with its unit, yes or no.
    documents: documents  # Text, Markdown, HTML, PDF and Word. These examples are made up.
    passages: 3  # Read at a time.
    max_steps: 2  # How often it may read, while its answer is in doubt.
    temperature: 0
    max_tokens: 250

tasks:  # Or use --task "Your question?", or --tasks with a file.
  - How long may a member keep a power tool?
  - What is the phone extension of the person who repairs damaged tools?
  - Does the library have a car park?
