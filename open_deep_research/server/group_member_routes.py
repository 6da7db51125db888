"""A group's members and invitations. The accounts check the caller's role in the group of the path."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Request
from pydantic import AfterValidator

from open_deep_research.accounts.invitations import Invitation
from open_deep_research.accounts.links import invitation_path
from open_deep_research.accounts.members import Member
from open_deep_research.accounts.names import printable
from open_deep_research.server.group_shapes import (
    InvitationOffer,
    InvitationRequest,
    InvitationSecret,
    NewInvitation,
    RoleRequest,
)
from open_deep_research.server.rights import SIGNED_IN, Caller
from open_deep_research.server.service import Organisation
from open_deep_research.server.sign_in_routes import own_address

router = APIRouter(prefix="/api", tags=["Accounts"], dependencies=[SIGNED_IN])
# PostgreSQL cannot even compare a text that has a NUL.
UserId = Annotated[str, AfterValidator(printable)]


@router.get("/groups/{group_id}/members")
def list_members(group_id: str, caller: Caller, organisation: Organisation) -> list[Member]:
    return organisation.accounts.members.of(caller, group_id)


@router.put("/groups/{group_id}/members/{user_id}")
def set_member(group_id: str, user_id: UserId, body: RoleRequest, caller: Caller, organisation: Organisation) -> Member:
    """Change a member's role, or add a member of another group that the caller owns."""
    return organisation.accounts.members.set_role(caller, group_id, user_id, body.role)


@router.delete("/groups/{group_id}/members/{user_id}", status_code=204)
def remove_member(group_id: str, user_id: UserId, caller: Caller, organisation: Organisation) -> None:
    organisation.accounts.members.remove(caller, group_id, user_id)


@router.get("/groups/{group_id}/invitations")
def list_invitations(group_id: str, caller: Caller, organisation: Organisation) -> list[Invitation]:
    return organisation.accounts.invitations.of(caller, group_id)


@router.post("/groups/{group_id}/invitations", status_code=201)
def invite(
    group_id: str, body: InvitationRequest, request: Request, caller: Caller, organisation: Organisation
) -> NewInvitation:
    secret, invitation = organisation.accounts.invitations.make(caller, group_id, body.role, body.label, body.days)
    return NewInvitation(link=own_address(request) + invitation_path(secret), invitation=invitation)


@router.delete("/groups/{group_id}/invitations/{invitation_id}", status_code=204)
def revoke_invitation(group_id: str, invitation_id: str, caller: Caller, organisation: Organisation) -> None:
    organisation.accounts.invitations.revoke(caller, group_id, invitation_id)


@router.post("/invitations/accept")
def accept_invitation(body: InvitationSecret, caller: Caller, organisation: Organisation) -> InvitationOffer:
    """Join a group as the user who is signed in. Someone new goes to `/auth/login?invitation=` instead."""
    return InvitationOffer(**asdict(organisation.accounts.invitations.accept(caller, body.secret)))
