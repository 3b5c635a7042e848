"""Names of stock indices that are quoted without dividends."""

import re
from itertools import combinations

_PRICE_INDEX_SYMBOLS = frozenset(
    """
    GSPC SPX INX SP500 SANDP500 SNP500 US500 SPX500 OEX SP100 SP400 SP600 DJI DJIA INDU DOW30
    DOWJONES DOWJONESINDUSTRIAL DOWJONESINDUSTRIALAVERAGE US30
    IXIC CCMP NASDAQ NASDAQCOM NASDAQCOMPOSITE
    NDX NASDAQ100 NAS100 US100 RUT RUI RUA RUSSELL1000 RUSSELL2000 RUSSELL3000 NYA W5000 GSPTSE
    SPTSX TSX TSX60 SPRTRN VWRETX EWRETX FTSE FTSE100 FTSE250 FTMC FTAS UKX UK100 FCHI CAC CAC40
    STOXX STOXX50 STOXX50E STOXX600 EUROSTOXX50 SX5E SXXP AEX SSMI SMI IBEX IBEX35 FTSEMIB OMXS30
    GDAXIP N225 NKY NIKKEI NIKKEI225 JP225 TOPIX TPX HSI HSCE HSCEI HANGSENG CSI300 CSI500 CSI800
    CSI1000 HS300 ZZ500 SSE SSE50 SZ50 SSEC SHCOMP KS11 KS200 KOSPI KOSPI200 TWII TAIEX NSEI NIFTY
    NIFTY50 BSESN SENSEX AXJO AORD ASX200 STI MXX MXWO MSCIWORLD
    沪深300 中证500 中证1000 上证50 上证指数 上证综指 深证成指 创业板指 恒生指数 日经225
    """.split()  # noqa: SIM905
)
_TOTAL_RETURN_PATTERN = re.compile(
    r"TR[IN]?$|[NG]R$|TOTALRETURN|NETRETURN|全收益"
    r"|^(GDAXI|[MS]?DAXI?|TECDAX|BVSP|XNDX|XCMP|SPXT|SPXNTR|NZ50|OSEBX|OBX|SSHI)$"
)
# Shenzhen's stocks share the 000 codes of Shanghai's indices, so those need the exchange, except
# for the usual benchmarks.
_CHINESE_CODE_PATTERN = re.compile(
    r"SH000\d{3}|000\d{3}(SH|SS|XSHG|CSI)|(SZ)?399\d{3}(SZ|XSHE)?|000(016|300|852|905|906)"
)
# "Adj Close" is no evidence of dividends: Yahoo gives a price index that column too.
_DIVIDEND_SERIES_PATTERN = re.compile(
    r"TOTAL ?RETURN|全收益|\b(TRI?|NTR)\b|\dN?TR\b"
    r"|\b(SPXT|SPXTR|XNDX|XCMP|GDAXI|DAX|VWRETD|EWRETD|BTC|ETH)\b"
)
_FUND_PATTERN = re.compile(r"\b(SPY|IVV|VOO|VTI|VT|RSP|QQQ|DIA|IWM|ACWI|EFA|EEM|AGG)\b")
_QUALIFIER_PATTERN = re.compile(
    r"\d+|INDEX|IDX|INDX|PRICES?|ADJ|CLOSE|DAILY|WEEKLY|MONTHLY|HISTORICAL(DATA)?|HISTORY|DATA|DF"
    r"|RETURNS?|RET|BASELINE|BENCH(MARK)?|1?[DWM]|ACCOUNT|VALUES?|TEST|TO|YAHOO|STOOQ|FRED|SP|TVC"
)
"""Tokens that accompany a symbol in a file name: dates, fields, frequencies and vendors."""
_MAX_TOKENS = 32
_AMBIGUOUS_NAMES = (["DOW"], ["INDEX"])
"""As a baseline these mean an index, although DOW is also a stock."""


def is_price_index(name: str, *, is_baseline: bool = False) -> bool:
    """Return whether a name denotes a stock index that excludes dividends.

    Parameters
    ----------
    name : str
        A ticker, column name or file stem, such as ``^GSPC``, ``S&P 500`` or ``sh000300_daily``.
    is_baseline : bool, default=False
        Whether the series is the baseline, for which a missed index causes a false win. Any other
        words may then accompany the symbol. Otherwise ``ppo_sp500`` is an agent, not an index.

    Returns
    -------
    bool
        False for total-return indices (``^SP500TR``, ``^GDAXI``) and for funds (``SPY``). Any
        other ticker with Yahoo's ``^`` prefix is taken as a price index, as most are.
    """
    tokens = re.findall(r"[^\W_]+", name.upper())[:_MAX_TOKENS]
    symbol = "".join(token for token in tokens if not _QUALIFIER_PATTERN.fullmatch(token))
    if any(map(_TOTAL_RETURN_PATTERN.search, ("".join(tokens), symbol))):
        return False
    if name.startswith("^") or (is_baseline and tokens in _AMBIGUOUS_NAMES):
        return True
    allows_any_token = is_baseline and not (is_total_return_name(name) or "ETF" in tokens)
    for start, stop in combinations(range(len(tokens) + 1), 2):
        candidate = "".join(tokens[start:stop])
        if (candidate in _PRICE_INDEX_SYMBOLS or _CHINESE_CODE_PATTERN.fullmatch(candidate)) and (
            allows_any_token
            or all(map(_QUALIFIER_PATTERN.fullmatch, tokens[:start] + tokens[stop:]))
        ):
            return True
    return False


def is_total_return_name(name: str) -> bool:
    """Return whether `name` is that of a total-return index, a well-known fund or a coin."""
    words = re.sub(r"[\W_]+", " ", name.upper())
    return is_fund_name(name) or bool(_DIVIDEND_SERIES_PATTERN.search(words))


def is_fund_name(name: str) -> bool:
    """Return whether `name` has the ticker of a well-known fund, whose quotes may be unadjusted."""
    return bool(_FUND_PATTERN.search(name.upper().replace("_", " ")))
