"""What vendors and brokers call each column. Earlier spellings win over later ones."""

import difflib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

from firsttouch.bars.names import ACTIONS, BAR_COLUMNS, STANDARD_NAMES
from firsttouch.errors import SettingError


def _table(**spellings: str) -> dict[str, list[str]]:
    return {name: words.split() for name, words in spellings.items()}


_TIME = (
    "time datetime timeopen timestamp dateandtime unix unixtime unixtimestamp epoch tsevent ts gmttime "
    "utctime timeutc localtime datetimeutc zeitstempel datumzeit datumuhrzeit fechahora fechayhora dateheure "
    "dateetheure date datum fecha tradedate tradingdate pricedate dtyyyymmdd observationdate 日期 交易日期 日付"
)
_SYMBOL = "symbol ticker tickersymbol sym instrument pair simbolo symbole kurzel 股票代码 证券代码 代码"

CLOCK = ["time", "tradetime", "timeofday", "uhrzeit", "zeit", "hora", "heure", "hour"]
BARS = _table(
    time=f"{_TIME} opentime starttime tradetime transacttime datadate",
    symbol=f"{_SYMBOL} tic tscode code security asset stock coin isin wkn permno name",
    open="open openprice opening openingprice pxopen first erster eroffnung eroffnungskurs eroffn apertura "
    "ouverture ouv premier abertura otwarcie openprc prcod 开盘 开盘价 始値",
    high="high highprice pxhigh dayhigh max maximum hoch hochst hochstkurs tageshoch maximo plushaut "
    "haut maxima massimo najwyzszy askhi prchd 最高 最高价 高値",
    low="low lowprice pxlow daylow min minimum tief tiefst tiefstkurs tagestief minimo plusbas bas "
    "minima najnizszy bidlo prcld 最低 最低价 安値",
    close="close closeprice closing closingprice closelast pxlast schlusskurs schluss cierre cloture clot "
    "fermeture last lastprice lasttradedprice latest ltp letzter zuletzt ultimo dernier settle settlement "
    "chiusura fechamento zamkniecie prc prccd price tradeprice kurs preis precio prix cours 收盘 收盘价 終値",
    volume="volume vol pxvolume realvolume tickvolume tickvol totalvolume sharestraded totaltradedquantity "
    "tottrdqty noofshares stuecke stucke stuck umsatzinstuck volumen wolumen cshtrd 成交量 出来高 "
    "size tradesize quantity qty amount",
    adj_close="adjclose adjustedclose closeadj closeadjusted adjusted adjcloseprice adjustedcloseprice "
    "adjschluss cierreajustado clotureajustee coursdeclotureajuste",
    raw_close="rawclose",
)
# Ours, Tiingo's and CRSP's, on quoted prices. CRSP's FACPR counts only the added shares. It and Compustat also
# give a number that the prices are divided by. yfinance's are in its prices already, and in today's shares.
EXTRAS = _table(
    spread="spread",
    split="split splitfactor",
    dividend="dividend divcash divamt",
    roll="roll",
    added_shares="facpr",
    divisor="cfacpr ajexdi",
    yahoo_split="stocksplits",
    yahoo_dividend="dividends",
)
# Only MetaTrader names its columns so, and it gives the spread in points.
METATRADER = ["tickvol", "tickvolume"]
# Each of these is also a ticker, so they count only together.
LETTERS = _table(time="t", open="o", high="h", low="l", close="c", volume="v")

TABLES = {name: [name.replace("_", "")] for name in sorted({*STANDARD_NAMES, "start", "end"})} | _table(
    time=f"{_TIME} filltime filledtime executiontime exectime transactiondate rundate activitydate "
    "tradetime filingdate",
    symbol=_SYMBOL,
    sector="sector sektor secteur gicssector",
    adj_close="adjclose",
    quantity="quantity qty filledqty filledquantity fillqty stuckzahl cantidad quantite",
    price="price tprice tradeprice fillprice filledprice filledavgprice avgfillprice "
    "executionprice execprice",
    entry_time="entrytime entrydate entrydatetime entrytimestamp dateopened opened",
    exit_time="exittime exitdate exitdatetime exittimestamp dateclosed closed",
    entry_price="entryprice avgentryprice averageentryprice",
    exit_price="exitprice avgexitprice averageexitprice",
    start="start startdate",
    end="end enddate",
)
# A feature may have any of these names, so they count only in a table that is plainly a broker's.
SIDES = _table(side="action buysell bs direction type tradetype transactiontype transcode signal position")
BROKERS = _table(
    symbol="item security contract market asset isin",
    quantity="shares units size filled executed position pos lots volume anzahl stuck menge amount",
    price="avgprice averageprice kurs preis precio prix cours",
    fee="fee fees commission commissions commfee feescomm ibcommission gebuhr gebuhren comision frais",
    entry_time="opentime opendate dateacquired purchasedate",
    exit_time="closetime closedate datesold",
    entry_price="openprice openrate avgcost averagecost costprice purchaseprice",
    exit_price="closeprice closerate",
)

_KNOWN = {word for table in (BARS, TABLES, SIDES, BROKERS) for words in table.values() for word in words}
_TARGETS = {*BAR_COLUMNS, "spread", "status", "account", "multiplier", "swap", *TABLES, *BROKERS}
_TARGETS |= {"short", "fee_coin", *ACTIONS}
_OTHER_TARGETS = {"date": "time", "realized_profit": "profit", "pnl": "profit"}


@lru_cache(maxsize=4096)
def spellings(header: str) -> tuple[str, ...]:
    """A header in bare letters and digits: whole, and then without its number, unit or currency."""
    text = unicodedata.normalize("NFKD", header).casefold().strip()
    short = re.sub(r"^\d+[a-z]?\. |(?<=.)[(\[][^()\[\]]*[)\]]|[ _](in )?(usd|eur|gbp|chf|jpy|inr)$", "", text)
    short = re.sub(r"^volume [a-z]{3,5}$", "volume", short)
    short = re.sub(r"(?<=close) ?(adjusted )?close price adjusted .*", "", short)  # Yahoo's page adds a hint
    # "Close %" and "Price (%)" are changes, not prices.
    forms = (text,) if "%" in text else (text, short)
    return tuple(dict.fromkeys(re.sub(r"[^\w%]|_", "", form) for form in forms))


def is_known(header: str) -> bool:
    """Whether a cell could be the name of a column with a meaning."""
    return len(header) < 200 and any(word in _KNOWN for word in spellings(header))


def candidates(headers: Sequence[str], words: Sequence[str]) -> list[int]:
    """The positions of the headers that are among `words`, best first."""
    ranks = {word: rank for rank, word in enumerate(words)}
    found = [
        (ranks[word], cut, position)
        for position, header in enumerate(headers)
        for cut, word in enumerate(spellings(header))
        if word in ranks
    ]
    return list(dict.fromkeys(position for *_, position in sorted(found)))


def checked_columns(columns: Mapping[str, str] | None) -> dict[str, str]:
    """The `columns` setting as standard name to own name, whichever way round it was written."""
    if columns is not None and not isinstance(columns, Mapping):
        raise SettingError(f'columns is {columns!r}, but must map names to yours, like {{"close": "Px"}}.')
    checked = {}
    for pair in (columns or {}).items():
        first, second = map(str, pair)
        name, own = (
            (second, first)
            if first not in (*_TARGETS, *_OTHER_TARGETS) and second in _TARGETS
            else (first, second)
        )
        name = _OTHER_TARGETS.get(name.lower(), name.lower())
        if name not in _TARGETS:
            raise SettingError(
                f"columns maps {first!r}, which is none of {', '.join(sorted(_TARGETS))}. "
                "Write the standard name, then yours: close=Px."
            )
        checked[name] = own
    return checked


def mapped_positions(headers: Sequence[str], columns: Mapping[str, str], name: str) -> dict[str, int]:
    """Where the user's own names stand. One setting serves all files of a study, so a file may lack some."""
    positions = {}
    for standard, own in columns.items():
        found = [headers.index(own)] if own in headers else candidates(headers, spellings(own)[:1])
        if found:
            positions[standard] = found[0]
        elif near := difflib.get_close_matches(own, [h for h in headers if not is_known(h)], 1, 0.75):
            raise SettingError(f"{name} has no column {own!r}. Did you mean {near[0]!r}?")
    return positions
