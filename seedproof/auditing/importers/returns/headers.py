"""Parse a column header into its role, its subject and its unit."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from seedproof.parsing.tables import normalize_column_name

ColumnRole = Literal["cash_flow", "return", "auxiliary", "account", "price", "unknown"]


def _split_words(text: str) -> frozenset[str]:
    return frozenset(text.split())


DEPOSIT_WORDS = _split_words(
    "deposit deposited contribution contributed inflow subscription injection topup cashin "
    "transferin addition added principal 入金"
)
WITHDRAWAL_WORDS = _split_words(
    "withdrawal withdraw withdrawl withdrawn outflow redemption cashout transferout payout 出金"
)
PROFIT_WORDS = _split_words("pnl pl profit loss")
HOLDING_WORDS = _split_words(
    "cash position pos holding share qty quantity unrealized unrealised floating signal action "
    "weight exposure"
)
COST_WORDS = _split_words("cost fee commission slippage")
BENCHMARK_WORDS = _split_words(
    "bench benchmark bm baseline market mkt index asset stock underlying buyhold bh bnh"
)
_ROLE_WORDS: dict[ColumnRole, frozenset[str]] = {
    "cash_flow": DEPOSIT_WORDS
    | WITHDRAWAL_WORDS
    | _split_words("flow cashflow transfer cf 出入金"),
    "return": _split_words("return ret rtn pctchange logret logreturn creturn 收益率"),
    "auxiliary": PROFIT_WORDS
    | HOLDING_WORDS
    | COST_WORDS
    | _split_words(
        "turnover drawdown dd volume leverage trade margin reward dividend interest rf riskfree "
        "realized realised peak start starting beginning opening initial base previous prev"
    ),
    "account": _split_words(
        "account equity nav value valuation wealth worth liquidation netliq balance capital aum "
        "totalasset 净值 单位净值 总资产"
    ),
    "price": _split_words("close price last"),
}
_OWNER_WORDS = _split_words("strategy strat portfolio port fund agent model algo algorithm my")
_MODIFIER_WORDS = _split_words(
    "daily weekly monthly annual hourly period total net gross simple log ln cum cumulative pct "
    "bp in of and usd usdt eur gbp cny jpy inr adj adjusted curve end ending closing current "
    "amount external before after pre post per 1d"
)
_PHRASE_REPLACEMENTS = {
    r"%|\bper ?cent(age)?\b|\bperc\b": " pct ",
    r"\bbps\b|\bbasis points?\b": "bp",
    r"\bp (and |n )?l\b|\bpn l\b": "pnl",
    r"\bbuy (and |n )?hold\b": "buyhold",
    r"\b(cash|transfers?) (in|out)$": lambda match: match[1].removesuffix("s") + match[2],
    r"\b(top up|risk free|total asset|net liq|cash flow)s?\b": lambda m: m[1].replace(" ", ""),
    r"\b(money|funds?) (in|added)$|\bnew money\b": "deposit",
    r"\b(money|funds?) out$": "withdrawal",
    r"^dep (with|wd)$": "cashflow",
    r"\binvested capital\b|\b(total|amount|net) invested\b": "principal",
    r"\b(before|pre) (cost|fee)s?\b": "gross",
    r"\b(after|post|net of) (cost|fee)s?\b": "net",
    r"\bnet asset value\b": "nav",
}
_KNOWN_WORDS = _MODIFIER_WORDS.union(_OWNER_WORDS, *_ROLE_WORDS.values())


@dataclass(frozen=True)
class ColumnHeader:
    """A parsed column name, such as `SPY Log Return (%)`."""

    words: frozenset[str]
    """In lower case and in the singular."""
    role: ColumnRole
    subject: str
    """The words outside the vocabulary, such as `spy`. Empty for the file's own account."""
    has_unit_prefix: bool = False
    """Whether it starts with `pct_`, which is also how the result of `pct_change` gets named."""

    @property
    def is_field(self) -> bool:
        """Whether it describes the account, as `position` does, and is not a series' name."""
        return self.role == "auxiliary" and not self.subject

    @property
    def refers_to_strategy(self) -> bool:
        """Whether it refers to the strategy explicitly, as `strategy_return` does."""
        return not self.subject and bool(self.words & _OWNER_WORDS)

    @property
    def is_cumulative(self) -> bool:
        return bool(self.words & {"cum", "cumulative", "creturn"})

    @property
    def is_log(self) -> bool:
        return bool(self.words & {"log", "ln", "logret", "logreturn"})

    @property
    def divisor(self) -> int:
        """The divisor that converts the values to fractions."""
        return 10_000 if "bp" in self.words else 100 if "pct" in self.words else 1


@lru_cache(maxsize=1024)
def parse_header(name: str) -> ColumnHeader:
    """Parse a column name, whatever its case and separators."""
    # pandas' pct_change gives fractions, so its name is no unit.
    text = re.sub(r"(?i)pct_change", " pctchange ", name)
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|[^\w%]+|_", " ", text).casefold().strip()
    for pattern, replacement in _PHRASE_REPLACEMENTS.items():
        text = re.sub(pattern, replacement, text)  # type: ignore[call-overload]
    keys = [normalize_column_name(word) for word in text.split()]
    words = [key[:-1] if key.endswith("s") and key[:-1] in _KNOWN_WORDS else key for key in keys]
    roles = [role for role, known in _ROLE_WORDS.items() if not known.isdisjoint(words)]
    role: ColumnRole = roles[0] if roles else "account" if words == ["total"] else "unknown"
    if role == "auxiliary" and PROFIT_WORDS.intersection(words) and {"pct", "bp"} & {*words}:
        role = "return"
    subject = "".join(word for word in words if word not in _KNOWN_WORDS)
    return ColumnHeader(frozenset(words), role, subject, name.casefold().startswith("pct_"))
