# Search a tree of thoughts for a way to make 24, and see whether that beats answering at once.
kind: team
title: The game of 24

tasks: [{numbers: 4 9 10 13}, {numbers: 2 5 8 11}, {numbers: 3 3 6 9}]
prompt: "Make 24 from these numbers with + - * /, using each once: {numbers}"
score: game.py:is_right  # Once you edit that file, add --allow code.

agents:
  - name: Solver
    role: Reply with one expression, like (1 + 2) * (3 + 5).
    max_tokens: 200
    strategy:
      use: tree_of_thoughts
      search: breadth  # Or depth.
      keep: 3
      # Code lists the moves and sees when one makes 24. The model ranks what a move leaves.
      propose: game.py:moves
      evaluate: game.py:question
      solved: game.py:solution
