# Solve word problems: an assistant writes Python, a runner runs it, and others check the answer.
kind: team
title: Word problems

tasks: problems.jsonl  # A line each: {"question": ..., "answer": ...}. Or use --tasks or --task.
score: numeric

pattern: vote  # They answer apart, and only until two give the same number.
agree: 2
compare: numeric
agents:
  - name: Reasoner
    role: Solve the problem step by step. End with a line that has 'Answer:' and the final number.
    temperature: 0
    max_tokens: 600
  - coder  # An assistant and a code runner, in agents/coder.yaml. A person can join them there.
  - name: Checker
    role: >-
      List what the problem gives and what it asks for. Then work it out in short lines. End with
      a line that has 'Answer:' and the final number.
    max_tokens: 600
  - use: coder
    name: Second coder
