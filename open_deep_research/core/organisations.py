"""Tell the name of an organisation from that of a person."""

import re

_LEGAL_FORM = (
    r"(?i:inc|incorporated|corp|corporation|company|co|ltd|limited|plc|llc|llp|l\.p|gmbh|pty|oyj|s\.a|n\.v|b\.v"
    r"|s\.p\.a|a/s)|AG|SE|SA|AB|ASA|NV"
)
COMPANY = re.compile(rf"(?:[A-Z\d&e][\w.,&'’/-]* |(?:of|and|de) ){{1,7}}(?:{_LEGAL_FORM})\.?")
_INSTITUTION = re.compile(
    r"\b(universit|institut|college|school|department|laborator|labs?\b|cent(er|re)\b|research|ministry|agency)",
    re.IGNORECASE,
)


def is_organisation(name: str) -> bool:
    return bool(COMPANY.fullmatch(name) or _INSTITUTION.search(name))
