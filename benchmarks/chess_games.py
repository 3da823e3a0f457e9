"""Play whole games with the `chess` template, and check every move with a board of our own.

    python benchmarks/chess_games.py [--games 10]

For comparison, one plain call is asked for a move in two positions of each game, drawn at random.
"""

import random
import re

import chess
from tasksets import ask_plainly, load_template, make_parser, run_team, show

from townhall.core.events.talk import Said
from townhall.studies.team.report import TeamReport

OPENINGS = [
    "e4 e5",
    "d4 d5",
    "e4 c5",
    "c4 e5",
    "Nf3 d5",
    "e4 e6",
    "d4 Nf6",
    "e4 c6",
    "f4 d5",
    "g3 e5",
]


def is_legal(board, move):
    return move in {board.san(legal).rstrip("+#") for legal in board.legal_moves}


def main():
    parser = make_parser(__doc__, "chess", data=False)
    parser.add_argument("--games", type=int, default=10, choices=range(1, 11))
    args, team = parser.parse_args(), load_template("chess")
    results = run_team(team.on([f"1. {opening}" for opening in OPENINGS[: args.games]]), args)
    legal, positions = [], []
    for opening, game in zip(
        OPENINGS, results._of_kind(TeamReport, "games").attempts, strict=False
    ):
        board, seen = chess.Board(), []
        said = (
            step
            for step in game.steps
            if isinstance(step, Said) and step.speaker in ("White", "Black")
        )
        for move in opening.split():
            board.push_san(move)
        for move in (message.text for message in said):
            seen.append(board.copy())
            legal.append(is_legal(board, move.rstrip("+#")))
            board.push_san(move)
        is_over = board.is_game_over() or board.is_repetition() or board.is_fifty_moves()
        print(f"{opening}: {len(seen)} moves; over: {is_over}; {game.answer.splitlines()[0]}")
        positions += random.Random(opening).sample(seen[:30], 2)
    print(f"{sum(legal)} of {len(legal)} moves are legal")
    role = f"{team.agents[1].role} Reply with the move alone."
    prompts = {
        number: (role, chess.Board().variation_san(position.move_stack))
        for number, position in enumerate(positions)
    }
    moves = (
        re.search(r"O-O(-O)?|[KQRBN]?[a-h]?x?[a-h][1-8]", reply)
        for reply in ask_plainly(prompts, args, 10)
    )
    show(
        "legal from a plain call",
        [is_legal(board, move and move[0]) for board, move in zip(positions, moves, strict=True)],
    )


if __name__ == "__main__":
    main()
