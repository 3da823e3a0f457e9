"""Play whole games with the `chess` template, and check every move with a board of our own.

    python benchmarks/chess_games.py [--games 10]

For comparison, one plain call is asked for a move in two positions of each game, drawn at random.
"""

import random
import re

import chess
from tasksets import parser_for, plain, played, show, template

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
    return move in {board.san(it).rstrip("+#") for it in board.legal_moves}


def main():
    parser = parser_for(__doc__, "chess", data=False)
    parser.add_argument("--games", type=int, default=10, choices=range(1, 11))
    args, team = parser.parse_args(), template("chess")
    results = played(team.on([f"1. {it}" for it in OPENINGS[: args.games]]), args)
    legal, positions = [], []
    for opening, game in zip(
        OPENINGS, results._of_kind(TeamReport, "games").attempts, strict=False
    ):
        board, seen = chess.Board(), []
        said = (
            it for it in game.steps if isinstance(it, Said) and it.speaker in ("White", "Black")
        )
        for move in opening.split():
            board.push_san(move)
        for move in (it.text for it in said):
            seen.append(board.copy())
            legal.append(is_legal(board, move.rstrip("+#")))
            board.push_san(move)
        is_over = board.is_game_over() or board.is_repetition() or board.is_fifty_moves()
        print(f"{opening}: {len(seen)} moves; over: {is_over}; {game.answer.splitlines()[0]}")
        positions += random.Random(opening).sample(seen[:30], 2)
    print(f"{sum(legal)} of {len(legal)} moves are legal")
    role = f"{team.agents[1].role} Reply with the move alone."
    prompts = {
        n: (role, chess.Board().variation_san(it.move_stack)) for n, it in enumerate(positions)
    }
    moves = (
        re.search(r"O-O(-O)?|[KQRBN]?[a-h]?x?[a-h][1-8]", it) for it in plain(prompts, args, 10)
    )
    show(
        "legal from a plain call",
        [is_legal(b, m and m[0]) for b, m in zip(positions, moves, strict=True)],
    )


if __name__ == "__main__":
    main()
