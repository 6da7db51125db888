"""Detects block pages: bot checks, login forms and paywalls.

A block page says little and speaks to its reader. An article about them says more, or quotes them.
"""

import html
import re

from open_deep_research.core.evidence import Document, without_links
from open_deep_research.net.response import Response

CAPTCHA, LOGIN, PAYWALL = "a captcha or bot check", "a login wall", "a paywall"
ADVICE = "try an archived copy (find_archived_url, or `odr read --at DATE`) or another source"

_SHORT_TEXT = 1500
_LITTLE_ELSE = 200
_MARKUP_SEARCHED = 1_000_000
_MARKUP = re.compile(r"<(?:!doctype\s+html|html|head|body|title|script|form|div|p|h1)[\s>]", re.IGNORECASE)
_UNSEEN = re.compile(r"<(script|style|template|nav|footer|aside)\b.*?(?:</\1|\Z)|<!--.*?(?:-->|\Z)", re.I | re.DOTALL)
_TAG = re.compile(r"<[^<>]*+>")
_TITLE = re.compile(r"<title[^<>]*+>([^<]*+)", re.IGNORECASE)
_QUOTED = re.compile(r'["“«„‘`][^"“”«»„‘`\n]{0,120}["”»“’`]')
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|[\n。]+")
_TO_THE_READER = re.compile(r"\b(?:you|your|please|we|our|ray id|ip address|sie|ihre?|vous|votre)\b", re.IGNORECASE)
_PASSWORD_FIELD = re.compile(r"""<input\b[^<>]{0,500}type\s*=\s*["']?password""", re.IGNORECASE)

_CHALLENGE_CODE = re.compile(r"_cf_chl_opt|captcha-delivery\.com|px-captcha|awsWafCookieDomainList|anubis_challenge")
_CHALLENGE_TITLE = re.compile(
    r"\W*(?:just a moment|attention required|access denied|are you (?:a )?(?:robot|human)|robot (?:check|or human)"
    r"|(?:human|bot) verification|security check|pardon our interruption|ddos-guard)\W*(?:[|–-].*)?",
    re.IGNORECASE,
)
_CHALLENGE = re.compile(
    r"(?:verify|verifying|confirm|prove|sure) (?:that )?you(?: are|['’]re) (?:a |not a )?(?:human|robot|bot)"
    r"|are you a (?:robot|human)|checking (?:your browser|if the site connection)|unusual (?:traffic|activity) from"
    r"|(?:complete|solve) (?:the|this) (?:re|h)?(?:captcha|security check)|press (?:&|and) hold"
    r"|(?:enter|type) the characters you see|enable javascript and cookies to continue|you have been blocked"
    r"|dass sie (?:ein mensch|kein roboter)|que vous (?:êtes un humain|n['’]êtes pas un robot)|que eres (?:un )?humano"
    r"|人机验证|ロボットではない",
    re.IGNORECASE,
)
_TO_READ_ON = (
    r"to (?:(?:continue|keep) reading|read (?:on|the (?:rest|full))"
    r"|(?:read|view|see|access|unlock) (?:this|the full) (?:article|story|page|content|post))"
)
_PAY = re.compile(
    rf"\b(?:subscribe|subscription|become a (?:member|subscriber))\b[^.\n]{{0,40}}{_TO_READ_ON}"
    rf"|{_TO_READ_ON}[^.\n]{{0,40}}\bsubscribe\b|\bsubscribe (?:now |today )?to continue"
    r"|this (?:article|story|content|post) is [^.\n]{0,30}(?:for|to) (?:our |paid |paying )?(?:subscribers|members)"
    r"|you(?: have|['’]ve) (?:reached|used|read) [^.\n]{0,40}(?:free (?:articles?|stories)|article limit)"
    r"|weiterlesen mit \S+\+|nur für abonnenten|réservée? aux abonnés|exclusivo para suscriptores|有料会員限定",
    re.IGNORECASE,
)
_SIGN_IN = r"\b(?:(?:log|sign)(?:ged|ed)?[ -]?(?:in|on)|anmelden|anmeldung|connexion|iniciar sesión)\b|登录|ログイン"
_LOGIN_TITLE = re.compile(_SIGN_IN, re.IGNORECASE)
_LOGIN = re.compile(
    rf"(?:{_SIGN_IN}|create (?:a free|an) account)[^.\n]{{0,40}}(?:{_TO_READ_ON}|to continue\b)", re.IGNORECASE
)


def is_markup(response: Response) -> bool:
    head = response.body[:4096].decode("utf-8-sig", "ignore")
    return ("html" in response.content_type or head.lstrip().startswith("<")) and bool(_MARKUP.search(head))


def detect(response: Response, document: Document | None = None) -> str | None:
    """Return the kind of block page, if the response is one. `document` is its main content, if it has any."""
    if response.headers.get("cf-mitigated") == "challenge" or "x-amzn-waf-action" in response.headers:
        return CAPTCHA
    if document and len(without_links(document.text_content[: 20 * _SHORT_TEXT])) > _SHORT_TEXT:
        return None
    if not is_markup(response):
        return None
    markup = response.body[:_MARKUP_SEARCHED].decode(errors="replace")
    # A paywall's notice is often pruned from the main content, as an advertisement would be.
    shown = html.unescape(_TAG.sub(" ", " ".join(_UNSEEN.sub(" ", markup).split()).replace("</p>", "\n")))
    shown = re.sub(" +", " ", shown)
    title = document.title if document else html.unescape(found[1]) if (found := _TITLE.search(markup)) else ""
    return _kind(title, without_links(document.text_content) if document else shown, shown, markup)


def detect_in_text(document: Document) -> str | None:
    """Return the kind of block page, judged by its text alone."""
    text = without_links(document.text_content[: 20 * _SHORT_TEXT])
    return _kind(document.title, text, text, "") if len(text) <= _SHORT_TEXT else None


def _kind(title: str, text: str, shown: str, markup: str) -> str | None:
    title, shown = " ".join(title.split())[:200], _QUOTED.sub(" ", shown)
    says_little = sum(len(each) for each in _SENTENCE_END.split(text) if not _TO_THE_READER.search(each)) < _LITTLE_ELSE
    signs = [_CHALLENGE_TITLE.fullmatch(title), _CHALLENGE_CODE.search(markup), _CHALLENGE.search(shown)]
    if sum(map(bool, signs)) >= (1 if says_little else 2):
        return CAPTCHA
    if _PAY.search(shown):
        return PAYWALL
    asks_for_password = _PASSWORD_FIELD.search(markup) and _LOGIN_TITLE.search(f"{title} {text[:100]}")
    return LOGIN if says_little and (asks_for_password or _LOGIN.search(shown)) else None
