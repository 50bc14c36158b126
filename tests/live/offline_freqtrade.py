"""Runs freqtrade's command with made-up markets for the configuration's pairs, and with no connection."""

import socket
import sys

from freqtrade.exchange import Exchange
from freqtrade.main import main


def market(pair):
    base, quote = pair.split("/")
    kinds = {"type": "spot", "spot": True} | dict.fromkeys(
        ("margin", "swap", "future", "option", "contract"), False
    )
    limits = {name: {"min": None, "max": None} for name in ("amount", "price", "cost", "leverage")}
    names = {
        "id": base + quote,
        "symbol": pair,
        "base": base,
        "quote": quote,
        "baseId": base,
        "quoteId": quote,
    }
    return (
        names
        | kinds
        | {"active": True, "precision": {"amount": 1e-8, "price": 1e-8}, "limits": limits, "info": {}}
    )


async def load_markets(exchange, reload=False):
    exchange._api_async.set_markets([market(pair) for pair in exchange._config["exchange"]["pair_whitelist"]])


def refuse(*arguments, **keywords):
    raise AssertionError("freqtrade tried to open a connection.")


if __name__ == "__main__":
    Exchange._api_reload_markets = load_markets
    socket.socket.connect = socket.socket.connect_ex = socket.getaddrinfo = refuse
    main(sys.argv[1:])
