"""The caller's own API tokens."""

from fastapi import APIRouter

from open_deep_research.accounts.tokens import Token
from open_deep_research.server.group_shapes import NewToken, TokenRequest
from open_deep_research.server.rights import SIGNED_IN, Caller
from open_deep_research.server.service import Organisation

router = APIRouter(prefix="/api/tokens", tags=["Accounts"], dependencies=[SIGNED_IN])


@router.get("")
def list_tokens(caller: Caller, organisation: Organisation) -> list[Token]:
    return organisation.accounts.tokens.of(caller)


@router.post("", status_code=201)
def make_token(caller: Caller, organisation: Organisation, body: TokenRequest | None = None) -> NewToken:
    """Make a token for one group and those below it. One that is made with a token ends when that one does."""
    body = body or TokenRequest()
    secret, token = organisation.accounts.tokens.make(caller, body.label, body.group_id, body.role, body.days)
    return NewToken(secret=secret, token=token)


@router.delete("/{token_id}", status_code=204)
def revoke_token(token_id: str, caller: Caller, organisation: Organisation) -> None:
    organisation.accounts.tokens.revoke(caller, token_id)
