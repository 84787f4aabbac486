"""What `ping` prints on Linux or macOS, as a log of messages."""

import re
import unicodedata

import numpy as np
import polars as pl

from swaynet.primitives.structs import Floats, Ints
from swaynet.scenarios.files.accounting import USED
from swaynet.scenarios.files.document import Document

_SENDER = "here"
_NUMBERS = 2**16  # after which a request's number starts over
_MOST_REQUESTS = 20_000_000


def read_pings(document: Document) -> tuple[Ints, dict[str, pl.Series], dict[str, Floats]]:
    """Returns the line, the ends and the times of each request and of each first reply."""
    text, cell = unicodedata.normalize("NFKC", document.text), pl.col("text")
    lines = pl.DataFrame({"text": text.split("\n")}).select(
        line=pl.int_range(1, pl.len() + 1),
        host=cell.str.extract(r"^PING ([^\s(:]+)"),
        request=cell.str.extract(r"(?:icmp_| )[sr]eq[= ](\d{1,9})").cast(pl.Int64),
        trip=cell.str.extract(r"bytes from .*time=(\d+(?:[.,]\d+)?) ?ms").str.replace(",", ".").cast(float),
        total=cell.str.extract(r"^(\d{1,18}) packets transmitted").cast(pl.Int64),
        answers=cell.str.extract(r"transmitted, (\d{1,18})").cast(pl.Int64),
    )
    hosts, requests = lines.drop_nulls("host"), lines.drop_nulls("request")
    if len(hosts) != 1:
        raise document.error(
            "give all that one call of ping prints, from its line that starts with PING.",
            hosts["line"][1] if len(hosts) else None,
        )
    first = 0 if re.search(r"(?m)^PING .*: \d+ data bytes", text) else 1  # macOS counts from 0
    numbers = np.unwrap(requests["request"].to_numpy(), period=_NUMBERS) - first
    count = max(lines["total"].drop_nulls().to_numpy().max(initial=0), numbers.max(initial=-1) + 1)
    if not 0 < count <= _MOST_REQUESTS or numbers.min(initial=0) < 0:
        raise document.error(f"it needs 1 to {_MOST_REQUESTS:,} requests, numbered in order. Ping again.")
    replies = requests.with_columns(request=numbers).drop_nulls("trip")
    firsts = replies.unique("request", keep="first").sort("request")
    for line, answers in lines.filter(pl.col("answers") != len(firsts))["line", "answers"].rows():
        problem = f"it says {answers:,} replies, but shows {len(firsts):,}. Give all its lines, without -q."
        raise document.error(problem, line)
    document.claimed = {
        "about ping": document.lines_matching(r"\S"),
        "repeat": replies["line"].to_numpy(),
        USED: firsts["line"].to_numpy(),
    }
    document.note("each way takes half of a round trip, and all loss is put on the way there.")
    answered, ways = firsts["request"].to_numpy(), firsts["trip"].to_numpy() / 2000
    sent = np.r_[np.arange(count), answered + ways]
    received = np.r_[np.full(count, np.nan), answered + 2 * ways]
    received[answered] = answered + ways
    ends, is_reply = pl.Series([_SENDER, hosts["host"][0]]), (np.arange(len(sent)) >= count).astype(int)
    names = {"sender": ends.gather(is_reply), "receiver": ends.gather(1 - is_reply)}
    places = np.r_[np.full(count, hosts["line"][0]), firsts["line"].to_numpy()]
    return places, names, {"sent": sent, "received": received}
