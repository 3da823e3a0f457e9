"""The board. It keeps no state: each of its messages has the game so far."""

import re

import chess

from townhall import Said, Say

MOVE = r"\b(?:O-O(?:-O)?|[KQRBN]?[a-h]?[1-8]?x?[a-h][1-8](?:=[QRBN])?)"


def board(messages: list[Said]) -> Say:
    earlier = [it for it in messages if it.speaker == "Board"] or messages[:1]
    game, fault = chess.Board(), ""
    for move in re.findall(MOVE, earlier[-1].text.splitlines()[-1]):
        game.push_san(move)
    if messages[-1].speaker in ("White", "Black"):
        try:
            move = game.parse_san(messages[-1].text.strip())
        except ValueError:
            move = None
        if move:  # A null move, which passes the turn, is false.
            game.push(move)
        else:
            fault = "That move is not legal. Try another.\n"

    moves = chess.Board().variation_san(game.move_stack) or "A new game."
    if ending := outcome(game):
        return Say(f"{ending}\n{moves}", figure=str(game), final=True)
    player, legal = "White" if game.turn else "Black", sorted(map(game.san, game.legal_moves))
    return Say(fault + moves, to=player, options=legal, figure=str(game))


def outcome(game: chess.Board) -> str:
    """The board claims a draw for the players as soon as they could."""
    if over := game.outcome():
        return f"{over.result()} by {over.termination.name.lower().replace('_', ' ')}."
    if game.is_repetition() or game.is_fifty_moves():
        return f"1/2-1/2 by {'repetition' if game.is_repetition() else 'the fifty-move rule'}."
    return ""
