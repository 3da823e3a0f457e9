# Two players and a board that lets no illegal move through. It needs: pip install chess
kind: team
title: A game of chess

task: 1. e4 e5 2. Nf3 Nc6  # The opening to play on from. Any other words start a new game.
agents:
  - {name: Board, function: "board.py:board"}  # Once you edit that file, add --allow code.
  - &player
    name: White
    role: You are a chess master. Give the best next move of this game.
    reads: last
    temperature: 0
    max_tokens: 16
  - {<<: *player, name: Black}  # To play yourself: {name: Black, asks: always}
transitions: {Board: [White, Black], White: [Board], Black: [Board]}
answer_from: Board
max_turns: 2000
